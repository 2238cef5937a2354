import pLimit, { type LimitFunction } from 'p-limit';
import pMap from 'p-map';
import { findRun, listRunIds, type RunRecord } from '../ledger/run-record.ts';
import type { RunReport } from '../run/report.ts';
import type { Runner } from '../run/runner.ts';
import { RunMonitor, type RunView } from './monitor.ts';

const RUNS_LISTED = 50;
/** Each holds all the attempts of its run in memory. */
const RUNS_FOLLOWED = 4;

export type RunSummary = Pick<RunReport, 'runId' | 'job' | 'status' | 'startedAt' | 'milliseconds' | 'queuedBehind'>;

interface Followed {
  monitor: RunMonitor;
  inTurn: LimitFunction;
}

/** The runs of one place, for a reader that keeps coming back. */
export class Board {
  readonly #runner: Runner;
  /** The one looked at last comes last. */
  readonly #followed = new Map<string, Followed>();
  #final = new Map<string, RunRecord>();

  constructor(runner: Runner) {
    this.#runner = runner;
  }

  /** Newest first. It reads no task. */
  async list(): Promise<RunSummary[]> {
    const { ledger } = this.#runner.engine;
    const read = async (runId: string): Promise<RunRecord[]> => {
      const run = this.#final.get(runId) ?? (await findRun(ledger, runId));
      return run ? [run.status === 'running' ? await this.#runner.find(runId) : run] : [];
    };
    const runs = (await pMap((await listRunIds(ledger)).slice(0, RUNS_LISTED), read, { concurrency: 16 })).flat();
    this.#final = new Map(runs.filter(({ phase }) => phase === 'over').map((run) => [run.runId, run]));
    return runs.map(({ runId, job, status, queue, startedAt, endedAt = Date.now() }) => ({
      runId,
      job,
      status,
      queuedBehind: status === 'running' ? queue?.ahead : undefined,
      startedAt: new Date(startedAt).toISOString(),
      milliseconds: endedAt - startedAt,
    }));
  }

  async view(given: string): Promise<RunView> {
    const run = await this.#runner.find(given);
    const followed = this.#followed.get(run.runId) ?? {
      monitor: new RunMonitor(this.#runner.engine),
      inTurn: pLimit(1),
    };
    this.#followed.delete(run.runId);
    this.#followed.set(run.runId, followed);
    for (const runId of [...this.#followed.keys()].slice(0, -RUNS_FOLLOWED)) this.#followed.delete(runId);
    return followed.inTurn(() => followed.monitor.view(run));
  }
}
