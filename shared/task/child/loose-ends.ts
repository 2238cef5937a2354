// Work that user code started and did not await may still emit. That has to fail the task, and not vanish with it.
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { sumTallies, type Tally } from '../../ledger/tally.ts';
import { SECOND } from '../../units.ts';

const LONGEST_WAIT = 20 * SECOND;

/** What talking to the supervisor and the watchdog keeps active. */
const OWN = /Pipe|WriteWrap|MessagePort|Worker|Immediate/;
/** What ends by itself, and so is never part of how the process stood before. */
const PASSING = /Req|ConnectWrap/;

/** Notes what is under way, and gives a function that waits for what has begun since, while `mayEmit` holds. */
export function watchLooseEnds(): (mayEmit: () => boolean) => Promise<void> {
  const before = underWay();
  const hasNew = (): boolean =>
    Object.entries(underWay()).some(([kind, count]) => PASSING.test(kind) || count > (before[kind] ?? 0));
  return async (mayEmit) => {
    const deadline = Date.now() + LONGEST_WAIT;
    for (let pause = 2; Date.now() < deadline; pause = Math.min(2 * pause, SECOND / 2)) {
      // Until the next turn, a timer that has just fired still counts.
      await nextTurn();
      if (!hasNew()) return;
      // A connection pool or a timer that holds no `emit` is not worth waiting for. Only a collection can tell.
      if (pause > 2) collectGarbage();
      if (!mayEmit()) return;
      await sleep(pause);
    }
  };
}

function underWay(): Tally {
  return sumTallies(process.getActiveResourcesInfo().map((kind) => (OWN.test(kind) ? undefined : { [kind]: 1 })));
}

let collect: (() => void) | undefined;

function collectGarbage(): void {
  if (!collect) setFlagsFromString('--expose-gc');
  collect ??= runInNewContext('gc') as () => void;
  collect();
}
