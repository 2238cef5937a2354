import pMap from 'p-map';
import { findRun, listRunIds } from '../ledger/run-record.ts';
import { type RunReport, reportRun } from './report.ts';
import type { Runner } from './runner.ts';

/** Newest first. */
export async function listRuns(runner: Runner, limit: number): Promise<RunReport[]> {
  const { engine } = runner;
  const report = async (runId: string): Promise<RunReport[]> => {
    // A run is listed just before its record is written, and may be for a while after that has expired.
    const run = await findRun(engine.ledger, runId);
    return run ? [await reportRun(engine, run.status === 'running' ? await runner.find(runId) : run)] : [];
  };
  return (await pMap((await listRunIds(engine.ledger)).slice(0, limit), report, { concurrency: 16 })).flat();
}
