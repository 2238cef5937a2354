import type { Context, EventBridgeEvent } from 'aws-lambda';
import { EventBus } from '../../aws/event-bridge.ts';
import { Lambdas } from '../../aws/lambda.ts';
import type { ExecutionState } from '../../aws/step-functions.ts';
import type { Engine } from '../../engine.ts';
import type { Failure } from '../../failure.ts';
import type { RunRecord, RunRef } from '../../ledger/run-record.ts';
import { readPlan } from '../../plan/work-area.ts';
import type { AttemptCall } from '../../task/attempt.ts';
import { MINUTE } from '../../units.ts';
import { advanceRun } from '../advance.ts';
import { planLanes } from '../lanes.ts';
import { stopRun } from '../lifecycle.ts';
import { watchStage } from '../watch.ts';
import { announceEnd } from './announce.ts';
import { openCloudEngine } from './cloud-engine.ts';
import { ensureRecorded, executionFailure, showCaught } from './executions.ts';
import { log } from './log.ts';
import {
  type Advanced,
  type CaughtError,
  type ControlCall,
  type RoundState,
  type RunState,
  runOfExecution,
  type Watched,
} from './protocol.ts';
import type { ControlSettings } from './settings.ts';

type ExecutionEnded = EventBridgeEvent<string, ExecutionState & { name: string; executionArn: string }>;

export type ControlEvent = ControlCall | ExecutionEnded;

/** The control function: all of a run but its tasks. It runs no user code. */
export class Control {
  readonly #settings: ControlSettings;
  readonly #engine: Engine;
  readonly #lambdas = new Lambdas();
  readonly #bus = new EventBus();

  constructor(settings: ControlSettings) {
    this.#settings = settings;
    this.#engine = openCloudEngine(settings);
  }

  async handle(event: ControlEvent, context: Context): Promise<Advanced | Watched | undefined> {
    if ('detail' in event) {
      const ref = runOfExecution(event.detail.name);
      return ref && this.#fail(ref, event.detail.executionArn, executionFailure(event.detail));
    }
    if (event.action === 'watch') return this.#watch(event);
    const { state, execution } = event;
    // The step that is in hand when time is up gets the other two thirds.
    if (event.action === 'advance') return this.#advance(state, execution, context.getRemainingTimeInMillis() / 3);
    const message = `The control function failed. ${state.error ? showCaught(state.error) : ''}`;
    return this.#fail(state, execution, { kind: 'service', message });
  }

  async #advance({ runId, epoch, error }: RunState, execution: string, time: number): Promise<Advanced> {
    const { stack } = this.#settings;
    const ref = { runId, epoch };
    const until = Date.now() + time;
    const run = await ensureRecorded(this.#engine, ref, { stack, execution });
    const interruption = await this.#interruption(run, error);
    const step = await advanceRun(this.#engine, ref, { until, interruption });
    if (step.next === 'end') await announceEnd(this.#engine, this.#bus, stack, ref);
    if (step.next !== 'round') return { ...ref, ...step };

    const { next, round, tasks, workers } = step;
    log('round', { ...round, tasks: tasks.length, interruption });
    return { ...ref, next, round, worker: await this.#workerFor(round), ...planLanes(tasks, workers) };
  }

  /**
   * A Distributed Map does not pass on why its child failed, and the watcher abandons a worker that hangs before it
   * registers. So when a round breaks, or starts nothing, the worker function is asked what is wrong with it.
   */
  async #interruption(run: RunRecord, error?: CaughtError): Promise<string | undefined> {
    if (run.status !== 'running' || !run.round || (!error && run.round.barren === 0)) return undefined;
    const worker = await this.#workerFor(run);
    const cause = await this.#lambdas.errorOf(worker, { probe: run.runId });
    return cause ? `The function ${worker} failed. ${cause}` : error && showCaught(error);
  }

  async #watch({ round, worker }: RoundState): Promise<Watched> {
    const launch = async (call: AttemptCall): Promise<void> => {
      log('launch', call);
      await this.#lambdas.launch(worker, call);
    };
    return { round, worker, verdict: await watchStage(this.#engine, round, { launch, until: Date.now() + MINUTE }) };
  }

  /** Changes nothing if the run has ended, or has gone on in a later epoch. */
  async #fail({ runId, epoch }: RunRef, execution: string, failure: Failure): Promise<undefined> {
    const { stack } = this.#settings;
    const ref = { runId, epoch };
    await ensureRecorded(this.#engine, ref, { stack, execution });
    await stopRun(this.#engine, ref, failure);
    await announceEnd(this.#engine, this.#bus, stack, ref);
  }

  async #workerFor({ runId, stage }: { runId: string; stage: number }): Promise<string> {
    const { input } = (await readPlan(this.#engine, { runId })).stages[stage];
    return input.from === 'splits' ? this.#settings.mapFunction : this.#settings.reduceFunction;
  }
}
