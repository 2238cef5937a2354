import type { Engine } from '../engine.ts';
import { Refusal } from '../errors.ts';
import type { RunRecord } from '../ledger/run-record.ts';
import { bundleUrl, readPlan } from '../plan/work-area.ts';
import { loadJob } from '../run/local/load-job.ts';
import { findModules, withTemporaryWorker } from '../run/local/workers.ts';

/** Stores a mended version of a stopped workflow's code, and gives its hash to resume with. */
export async function storeRevision(
  engine: Engine,
  run: RunRecord,
  file: string,
  external?: string[],
): Promise<string> {
  if (!run.steps) throw new Refusal("A job's result cannot be made of two versions of its code. Start a new run.");
  if (run.phase !== 'steps' || run.status === 'running') {
    throw new Refusal(`Run ${run.runId} is not waiting to be resumed.`);
  }
  const plan = await readPlan(engine, run);
  const { params, steps } = plan.job.description;
  const { request, bundle } = await withTemporaryWorker(findModules(file, external), (worker) =>
    loadJob(run.runId, file, { output: plan.output, params, external }, plan.capacity, worker),
  );
  if (JSON.stringify(request.job.description.steps) !== JSON.stringify(steps)) {
    throw new Refusal(`${file} differs from the run in its steps, their order or their limits. Start a new run.`);
  }
  await engine.storage.write(bundleUrl(engine.home, request), bundle.code);
  return bundle.hash;
}
