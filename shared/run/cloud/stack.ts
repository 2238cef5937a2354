import { Lambdas } from '../../aws/lambda.ts';
import { Executions } from '../../aws/step-functions.ts';
import type { Engine } from '../../engine.ts';
import type { Driver, RunRef } from '../../ledger/run-record.ts';
import type { Capacity, RunRequest } from '../../plan/plan.ts';
import { storeRequest } from '../../plan/work-area.ts';
import { stackCapacity } from './capacity.ts';
import { openCloudEngine } from './cloud-engine.ts';
import { executionName } from './protocol.ts';
import type { StackInfo } from './settings.ts';

/** A deployed stack, as whatever starts runs on it sees it: the command, or a trigger. */
export class DeployedStack {
  readonly info: StackInfo;
  readonly engine: Engine;
  readonly executions: Executions;
  readonly #lambdas = new Lambdas();

  constructor(info: StackInfo) {
    this.info = info;
    this.engine = openCloudEngine(info);
    this.executions = new Executions(info.machine);
  }

  async capacity(): Promise<Capacity> {
    return stackCapacity(this.info, await this.#lambdas.accountConcurrency());
  }

  driverOf(ref: RunRef): Driver {
    return { stack: this.info.stack, execution: this.executions.arnOf(executionName(ref)) };
  }

  /** Cut off anywhere, it leaves either a run that goes on by itself or a few objects that expire. */
  async submit(request: RunRequest, code: Uint8Array): Promise<RunRef> {
    const ref = { runId: request.runId, epoch: 1 };
    await storeRequest(this.engine, request, code);
    await this.drive(ref);
    return ref;
  }

  /** Starts the execution of an epoch, unless it has been started. */
  drive({ runId, epoch }: RunRef): Promise<void> {
    return this.executions.start(executionName({ runId, epoch }), { runId, epoch });
  }
}
