import { readFileSync } from 'node:fs';
import path from 'node:path';
import { isDeath, showCause } from '../failure.ts';
import { checkSkipped } from './child/skipped.ts';
import { type Skipping, type TaskOrder, type TaskResult, TRAIL_FILE, type Trail } from './order.ts';

/** Deaths that do not happen again on the same record, after which the attempt itself has failed. */
const MOST_FLUKES = 2;

/**
 * Executes an order, and if its process dies, says on which record. Where bad records may be skipped it goes on:
 * a scout, which keeps no output, tries that record again in a fresh process and carries on from there. So however
 * many records kill the process, the task is scouted once and run once.
 */
export async function executeSkipping(
  order: TaskOrder,
  execute: (order: TaskOrder) => Promise<TaskResult>,
): Promise<TaskResult> {
  const skipping: Skipping = { ...order.skipping, fatal: {} };
  let flukes = 0;
  let suspect: number | undefined;
  for (;;) {
    const result = await execute({ ...order, skipping });
    const death = result.ended === 'failed' && isDeath(result.failure) ? result.failure : undefined;
    const trail = death && order.careful ? readTrail(order.scratch) : undefined;
    if (!death || !trail) {
      if (skipping.scoutFrom === undefined || result.ended !== 'finished') return result;
      if (suspect !== undefined) flukes++;
      [skipping.scoutFrom, suspect] = [undefined, undefined];
      continue;
    }
    const { call, exact, ...place } = trail;
    if (suspect !== undefined && suspect !== call) flukes++;
    if (skipping.limit === 0 || flukes > MOST_FLUKES) return { ended: 'failed', failure: { ...death, ...place } };
    if (suspect === call) {
      skipping.fatal[call] = { ...place, cause: showCause(death) };
      checkSkipped(Object.keys(skipping.fatal).length, skipping.limit, skipping.fatal[call]);
      [skipping.scoutFrom, suspect] = [call + 1, undefined];
    } else {
      [skipping.scoutFrom, suspect] = [call, exact ? call : undefined];
    }
  }
}

function readTrail(scratch: string): Trail | undefined {
  try {
    return JSON.parse(readFileSync(path.join(scratch, TRAIL_FILE), 'utf8').split('\n')[0]) ?? undefined;
  } catch {
    // It died before its first record.
    return undefined;
  }
}
