import { billedTo } from '../cost/usage.ts';
import type { Engine } from '../engine.ts';
import { Refusal } from '../errors.ts';
import { Failed } from '../failure.ts';
import { isUnchanged, moveRun, type RunRecord, type RunRef, readRun } from '../ledger/run-record.ts';
import { attemptCount, winnerOf } from '../ledger/task-record.ts';
import type { Plan } from '../plan/plan.ts';
import { planRun } from '../plan/planner.ts';
import { planUrl, readPlan, readRequest, storePlan } from '../plan/work-area.ts';
import { leaveQueue } from '../queue/queue.ts';
import { takeTurn } from '../queue/turn.ts';
import { advanceWorkflow } from '../workflow/drive/advance-workflow.ts';
import type { Platform } from '../workflow/drive/platform.ts';
import { closeOpenAttempts, removeWork } from './clean-up.ts';
import { reportedDamage, stageFailure } from './judge.ts';
import { plannedFields, settleStopped, stopRun } from './lifecycle.ts';
import type { Next } from './next.ts';
import { DamageFound, prepareStage } from './prepare.ts';
import { lockOutput, publishStep, unlockOutput } from './publish.ts';
import { repair } from './repair.ts';
import { sumStage } from './totals.ts';
import { viewStage } from './watch.ts';

export interface AdvanceOptions {
  /** When to stop and return `advance`, in epoch milliseconds. */
  until?: number;
  /** The error that cut the last round short, if one did. */
  interruption?: string;
  signal?: AbortSignal;
  /** Needed to take a workflow's steps further. */
  platform?: Platform;
}

/** Rounds in a row in which no attempt started, before the run fails: with an error, and with only waiting. */
const MAX_BROKEN_ROUNDS = 3;
const MAX_BARREN_ROUNDS = 60;
const MAX_COUNTERS = 1000;

/**
 * Takes a run as far as it can go without running tasks: plan, prepare a stage, repair, publish, clean up. All of
 * its state is in the ledger, so it can be cut off anywhere and called again. It throws if a service fails.
 */
export function advanceRun(engine: Engine, ref: RunRef, options: AdvanceOptions = {}): Promise<Next> {
  return billedTo(engine, ref.runId, () => advance(engine, ref, options));
}

async function advance(engine: Engine, ref: RunRef, options: AdvanceOptions): Promise<Next> {
  const { until = Infinity } = options;
  let run = await readRun(engine.ledger, ref.runId);
  // A call that is repeated this late may be for a driver that was overtaken, and died before it could tidy up.
  if (run.phase === 'over' && run.epoch === ref.epoch) await tidy(engine, run, until);
  while (isDriven(run, ref)) {
    const before = run;
    try {
      const moved = await move(engine, run, options);
      if ('next' in moved) return moved;
      run = moved;
    } catch (error) {
      run = await recover(engine, before, error);
    }
    // The run was cancelled or finished by another driver, whose clean-up may have missed what this one just wrote.
    const wasOvertaken =
      before.phase !== 'clean' && (run.phase === 'over' || (run.phase === 'clean' && run.epoch !== ref.epoch));
    if (wasOvertaken) await tidy(engine, run, until);
    if (isDriven(run, ref) && (Date.now() > until || options.signal?.aborted)) return { next: 'advance' };
  }
  if (run.epoch === ref.epoch) await settleStopped(engine, run);
  return { next: 'end', status: run.status };
}

function isDriven({ epoch, phase, status }: RunRecord, ref: RunRef): boolean {
  return epoch === ref.epoch && (phase === 'clean' || (phase !== 'over' && status === 'running'));
}

/** Fails the run if `error` is a verdict on it. An error that comes of the run having moved on is no error. */
async function recover(engine: Engine, before: RunRecord, error: unknown): Promise<RunRecord> {
  const run = await readRun(engine.ledger, before.runId);
  if (!isUnchanged(run, before)) return run;
  if (run.phase === 'clean') throw error;
  if (error instanceof Failed) return stopRun(engine, run, error.failure);
  if (!(error instanceof Refusal)) throw error;
  return stopRun(engine, run, { kind: run.phase === 'plan' ? 'refused' : 'input', message: error.message });
}

async function tidy(engine: Engine, run: RunRecord, until: number): Promise<boolean> {
  if (run.stages.length > 0) await unlockOutput(engine, run);
  await leaveQueue(engine, run);
  return removeWork(engine, run, until);
}

async function move(engine: Engine, run: RunRecord, options: AdvanceOptions): Promise<RunRecord | Next> {
  const { ledger } = engine;
  if (run.phase === 'plan') {
    const planned = await planRun(engine.storage, await readRequest(engine, run.runId));
    await storePlan(engine, planned);
    return moveRun(ledger, run, plannedFields(planned.plan));
  }
  if (run.phase === 'steps' || (run.steps && run.status === 'cancelled')) {
    const moved = await moveSteps(engine, run, options);
    if (moved) return moved;
  }
  if (run.phase === 'unlock') {
    await unlockOutput(engine, run);
    return moveRun(ledger, run, { status: 'succeeded', phase: 'clean', endedAt: Date.now() });
  }
  if (run.phase === 'clean') {
    if (run.status !== 'succeeded') await closeOpenAttempts(engine, run);
    return (await tidy(engine, run, options.until ?? Infinity)) ? moveRun(ledger, run, { phase: 'over' }) : run;
  }

  const plan = await readPlan(engine, run);
  const queued = run.phase === 'stages' ? await takeTurn(engine, plan, run) : undefined;
  if (queued) return queued;
  try {
    if (run.phase === 'stages') return await moveStage(engine, plan, run, options.interruption);
    return await (run.phase === 'lock' ? lockOutput(engine, plan, run) : publishStep(engine, plan, run));
  } catch (error) {
    if (!(error instanceof DamageFound)) throw error;
    return repair(engine, plan, run, error.damage);
  }
}

/** `undefined` once a cancelled workflow has nothing left to stop. */
async function moveSteps(
  engine: Engine,
  run: RunRecord,
  options: AdvanceOptions,
): Promise<RunRecord | Next | undefined> {
  const { platform, until = Infinity } = options;
  // Its plan is the last thing that clean-up removes, so without one that has been reached already.
  const hasPlan = run.phase === 'steps' || (await engine.storage.head(planUrl(engine.home, run.runId, 'plan')));
  return platform && hasPlan ? advanceWorkflow(engine, platform, run, until) : undefined;
}

async function moveStage(engine: Engine, plan: Plan, run: RunRecord, interruption?: string): Promise<RunRecord | Next> {
  const { ledger } = engine;
  const { runId, epoch, stage } = run;
  const record = run.stages[stage];
  if (!record.ready) {
    await prepareStage(engine, plan, run, stage);
    return moveRun(ledger, run, { stages: run.stages.with(stage, { ...record, ready: true }) });
  }

  const view = await viewStage(engine, run, stage);
  const failure = stageFailure(view);
  if (failure) throw new Failed(failure);
  const damage = reportedDamage(view);
  if (damage.length > 0) throw new DamageFound(damage);

  const tasks = view.tasks.filter((task) => !winnerOf(task, record.generation)).map(({ task }) => task);
  if (tasks.length === 0) {
    const totals = sumStage(record, view.tasks);
    if (Object.keys(totals.counters).length > MAX_COUNTERS) {
      throw new Failed({
        kind: 'limit',
        message: `A stage may have ${MAX_COUNTERS} counters. To count many things, emit them.`,
      });
    }
    const onward = stage + 1 < run.stages.length ? { stage: stage + 1 } : ({ phase: 'lock' } as const);
    return moveRun(ledger, run, { stages: run.stages.with(stage, { ...record, totals }), round: undefined, ...onward });
  }

  const attempts = view.tasks.reduce((sum, task) => sum + attemptCount(task), 0);
  const last = run.round?.attempts === attempts ? run.round : { barren: -1, broken: 0 };
  const round = { attempts, barren: last.barren + 1, broken: last.broken + Number(last.barren >= 0 && !!interruption) };
  if (round.broken >= MAX_BROKEN_ROUNDS || round.barren >= MAX_BARREN_ROUNDS) {
    const cause = interruption ?? 'Workers are being throttled, or are not being invoked.';
    throw new Failed({ kind: 'service', message: `No attempt of the ${record.name} stage could be started. ${cause}` });
  }
  await moveRun(ledger, run, { round });
  return {
    next: 'round',
    round: { runId, epoch, stage, startedAt: Date.now() },
    tasks,
    workers: plan.capacity.workers,
  };
}
