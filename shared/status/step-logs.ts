import type { Engine } from '../engine.ts';
import { Refusal } from '../errors.ts';
import type { RunRecord } from '../ledger/run-record.ts';
import { unknownName } from '../names.ts';
import { reportSteps } from '../workflow/report.ts';
import { findStepRuns } from '../workflow/step-runs.ts';
import { type Logs, readLogs } from './logs.ts';

/** What the runs of a workflow's steps printed, in every try and in sub-workflows too. `limit` holds for each run. */
export async function readStepLogs(engine: Engine, workflow: RunRecord, limit: number, only?: string): Promise<Logs> {
  const steps = (await reportSteps(engine.ledger, workflow)) ?? {};
  if (only !== undefined && !Object.hasOwn(steps, only)) {
    throw new Refusal(unknownName(only, Object.keys(steps), `a step of ${workflow.job}`));
  }
  const chosen = only === undefined ? steps : { [only]: steps[only] };
  const logs: Logs = { attempts: [], hasMore: false };
  for (const { step, try: number, run } of await findStepRuns(engine.ledger, workflow.runId, chosen)) {
    const { attempts, hasMore } = await (run.steps ? readStepLogs : readLogs)(engine, run, limit);
    logs.hasMore ||= hasMore;
    for (const attempt of attempts) {
      const origin = attempt.step ? { step: `${step}/${attempt.step}` } : { step, try: number, runId: run.runId };
      logs.attempts.push({ ...attempt, ...origin });
    }
  }
  return logs;
}
