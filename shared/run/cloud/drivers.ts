import type { Patience } from '../../aws/patience.ts';
import { Executions } from '../../aws/step-functions.ts';
import type { Engine } from '../../engine.ts';
import type { Driver, RunRecord, RunRef } from '../../ledger/run-record.ts';
import { leaveQueue } from '../../queue/queue.ts';
import { stopRun, takeOver } from '../lifecycle.ts';
import { executionFailure } from './executions.ts';
import { executionName } from './protocol.ts';

export interface Standing {
  run: RunRecord;
  /** An execution is still running it, or cleaning up after it. */
  isDriven: boolean;
}

export function asRecorded(run: RunRecord): Standing {
  return { run, isDriven: run.status === 'running' || run.phase === 'clean' };
}

/** The executions that drive a stack's runs, one for each epoch. */
export class Drivers {
  readonly engine: Engine;
  readonly #stack: string;
  readonly #executions: Executions;

  /** `patience` is for looking at an execution. */
  constructor(engine: Engine, stack: string, machine: string, patience?: Partial<Patience>) {
    this.engine = engine;
    this.#stack = stack;
    this.#executions = new Executions(machine, patience);
  }

  driverOf(ref: RunRef): Driver {
    return { stack: this.#stack, execution: this.#executions.arnOf(executionName(ref)) };
  }

  /** Starts the execution of an epoch, unless it has been started. */
  drive({ runId, epoch }: RunRef): Promise<void> {
    return this.#executions.start(executionName({ runId, epoch }), { runId, epoch });
  }

  stop(ref: RunRef, cause: string): Promise<void> {
    return this.#executions.stop(executionName(ref), cause);
  }

  /** Gives a run that has no attempts under way a new execution. It keeps its time in the queue. */
  async handOver(run: RunRecord): Promise<void> {
    await this.drive(await takeOver(this.engine, run, this.driverOf({ runId: run.runId, epoch: run.epoch + 1 })));
    await leaveQueue(this.engine, run);
  }

  /** Checks a record against its execution. The event that tells of an execution's end is only best effort. */
  async reconcile(run: RunRecord): Promise<Standing> {
    if (!asRecorded(run).isDriven) return asRecorded(run);
    const execution = await this.#executions.describe(executionName(run));
    // Either it is too new to be seen, or whoever opened the epoch was cut off before starting its execution.
    if (!execution) await this.drive(run);
    if (!execution || execution.status === 'RUNNING') return asRecorded(run);
    const now = await stopRun(this.engine, run, executionFailure(execution));
    return now.epoch === run.epoch ? { run: now, isDriven: false } : asRecorded(now);
  }
}
