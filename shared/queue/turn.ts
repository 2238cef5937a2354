import type { Engine } from '../engine.ts';
import { moveRun, type RunRecord } from '../ledger/run-record.ts';
import type { Plan } from '../plan/plan.ts';
import type { Pause } from '../run/next.ts';
import { askForShare } from './queue.ts';

/** `undefined` if the run may start tasks. Otherwise its changed record, or how long to wait before asking again. */
export async function takeTurn(engine: Engine, plan: Plan, run: RunRecord): Promise<RunRecord | Pause | undefined> {
  const { ledger, timing } = engine;
  const { queue, epoch } = run;
  const now = Date.now();
  if (plan.capacity.budget === undefined || (queue?.epoch === epoch && queue.workers)) return undefined;
  // Noted first, so that whoever stops the run knows to give its place back.
  if (queue?.epoch !== epoch)
    return moveRun(ledger, run, { queue: { epoch, since: queue && !queue.workers ? queue.since : now } });

  const { since } = queue;
  const turn = await askForShare(engine, plan, run, since);
  if ('workers' in turn) return moveRun(ledger, run, { queue: { epoch, since, ...turn } });
  const { movedAt = now } = turn.ahead === queue.ahead ? queue : {};
  if (movedAt === now) await moveRun(ledger, run, { queue: { epoch, since, ...turn, movedAt } });
  // Often near the front of a queue that is moving, and rarely otherwise.
  const milliseconds = Math.max(timing.poll * (1 + turn.ahead / 2), (now - movedAt) / 10);
  return { next: 'wait', milliseconds: Math.min(milliseconds, timing.longestWait) };
}
