import { executeOrder } from './child/execute.ts';
import type { Runtime } from './child/runtime.ts';
import { PULSE, type TaskOrder, type TaskResult } from './order.ts';
import type { JobCode, Supervision, Worker } from './worker.ts';

/** Runs user code in this process, where a debugger or a test can reach it. It cannot stop code that hangs. */
export class InlineWorker implements Worker {
  readonly name = 'this process';
  readonly scratch: string;
  readonly #runtime: Runtime;

  constructor(scratch: string, runtime: Pick<Runtime, 'program' | 'bundle' | 'observer'>) {
    this.scratch = scratch;
    this.#runtime = { ...runtime, isShared: true, pulse: new Float64Array(PULSE.length) };
  }

  async execute(_job: JobCode, order: TaskOrder, supervision: Supervision): Promise<TaskResult> {
    const result = await executeOrder(this.#runtime, order, supervision);
    supervision.signal.throwIfAborted();
    return result;
  }
}
