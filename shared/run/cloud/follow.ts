import { readRun } from '../../ledger/run-record.ts';
import { pause } from '../../pause.ts';
import { SECOND } from '../../units.ts';
import { type RunReport, reportRun } from '../report.ts';
import type { FollowOptions } from '../runner.ts';
import { asRecorded } from './drivers.ts';
import type { DeployedStack } from './stack.ts';

/** DescribeExecution has a low rate limit, which the whole account shares. */
const POLLS_PER_CHECK = 10;
/** Each report reads every task of the stage in hand, and the watcher needs the table more. */
const MILLISECONDS_PER_TASK = 0.25;
const LONGEST_PAUSE = 30 * SECOND;

/** Follows a run until nothing drives it any more, or until `signal` says to leave it running. */
export async function followRun(stack: DeployedStack, runId: string, options: FollowOptions = {}): Promise<RunReport> {
  const { engine } = stack;
  const { signal, onProgress } = options;
  for (let polls = 1; ; polls++) {
    const seen = await readRun(engine.ledger, runId);
    const { run, isDriven } = polls % POLLS_PER_CHECK === 0 ? await stack.drivers.reconcile(seen) : asRecorded(seen);
    if (!isDriven || signal?.aborted) return reportRun(engine, run);
    onProgress?.(await reportRun(engine, run));
    const reading = (run.stages[run.stage]?.tasks ?? 0) * MILLISECONDS_PER_TASK;
    await pause(Math.min(Math.max(engine.timing.poll, reading), LONGEST_PAUSE), signal);
  }
}
