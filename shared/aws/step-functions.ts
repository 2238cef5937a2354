import { DescribeExecutionCommand, SFNClient, StartExecutionCommand, StopExecutionCommand } from '@aws-sdk/client-sfn';
import { clientSettings } from './client-settings.ts';

export interface ExecutionState {
  /** `RUNNING`, `SUCCEEDED`, `FAILED`, `TIMED_OUT` or `ABORTED`. */
  status: string;
  error?: string | null;
  cause?: string | null;
}

/** The executions of one Standard state machine, by name. */
export class Executions {
  readonly #machine: string;
  readonly #client = new SFNClient(clientSettings());

  constructor(machineArn: string) {
    this.#machine = machineArn;
  }

  arnOf(name: string): string {
    return `${this.#machine.replace(':stateMachine:', ':execution:')}:${name}`;
  }

  /** Does nothing if there has been an execution of that name. */
  async start(name: string, input: unknown): Promise<void> {
    const command = new StartExecutionCommand({ stateMachineArn: this.#machine, name, input: JSON.stringify(input) });
    await this.#client.send(command).catch(ignoring('ExecutionAlreadyExists'));
  }

  /** Eventually consistent: the answer may be out of date, and a new execution may seem absent. */
  async describe(name: string): Promise<ExecutionState | undefined> {
    const command = new DescribeExecutionCommand({ executionArn: this.arnOf(name) });
    const found = await this.#client.send(command).catch(ignoring('ExecutionDoesNotExist'));
    return found && { status: found.status ?? 'RUNNING', error: found.error, cause: found.cause };
  }

  async stop(name: string, cause: string): Promise<void> {
    const command = new StopExecutionCommand({ executionArn: this.arnOf(name), cause });
    await this.#client.send(command).catch(ignoring('ExecutionDoesNotExist'));
  }
}

function ignoring(name: string): (error: unknown) => undefined {
  return (error) => {
    if (!(error instanceof Error && error.name === name)) throw error;
  };
}
