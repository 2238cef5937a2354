import pMap from 'p-map';
import { billedTo, costSoFar } from '../cost/usage.ts';
import type { Engine, Timing } from '../engine.ts';
import { findRun, isAtStage, type RunRecord, type RunRef } from '../ledger/run-record.ts';
import { endAttempt, heldBy, inScope, type TaskRecord, winnerOf } from '../ledger/task-record.ts';
import { readTasks, SHARD_SIZE, updateTask } from '../ledger/tasks.ts';
import { pause } from '../pause.ts';
import { readPlan } from '../plan/work-area.ts';
import type { AttemptCall } from '../task/attempt.ts';
import { showDuration } from '../units.ts';
import { type Judgement, judgeStage, type StageView, type Verdict } from './judge.ts';

/** One handing out of a stage's uncommitted tasks. */
export interface Round extends RunRef {
  stage: number;
  startedAt: number;
}

export interface WatchOptions {
  /** Starts an attempt, and does not wait for it. */
  launch(call: AttemptCall): Promise<void>;
  /** When to return `running`, in epoch milliseconds. */
  until?: number;
  signal?: AbortSignal;
}

/** Keeps a large stage's polls within what a new on-demand table can read. */
const MILLISECONDS_PER_TASK_READ = 0.1;

/** Between a poll that read this many task records and the next. */
export function pauseAfter(read: number, { poll, silence }: Timing): number {
  return Math.min(Math.max(poll, read * MILLISECONDS_PER_TASK_READ), silence / 2);
}

export async function viewStage(
  engine: Engine,
  run: RunRecord,
  stage: number,
  known?: ReadonlyMap<number, TaskRecord[]>,
): Promise<StageView> {
  const { runId, epoch, stages } = run;
  const before = stages.slice(0, stage).map(({ totals }) => totals?.stats.skippedRecords ?? 0);
  const plan = await readPlan(engine, run);
  const tasks = await readTasks(engine.ledger, { runId, stage }, stages[stage].tasks, known);
  return {
    plan,
    stage,
    scope: { epoch, generation: stages[stage].generation },
    tasks,
    skippedBefore: before.reduce((sum, count) => sum + count, 0),
    spent: plan.maxCost === undefined ? undefined : (await costSoFar(engine, run, tasks))?.dollars,
  };
}

/** Follows a round to its end. It ends silent attempts, replaces them, and starts backups. */
export function watchStage(engine: Engine, round: Round, options: WatchOptions): Promise<Verdict> {
  return billedTo(engine, round.runId, () => watch(engine, round, options));
}

async function watch(engine: Engine, round: Round, options: WatchOptions): Promise<Verdict> {
  const { timing } = engine;
  const finishedShards = new Map<number, TaskRecord[]>();
  let lookedAt = Date.now();
  let trustedFrom = 0;
  while (!options.signal?.aborted) {
    const now = Date.now();
    // After a laptop's sleep every attempt looks silent, until it has had time to send a heartbeat.
    if (now - lookedAt > timing.silence) trustedFrom = now + 2 * timing.heartbeat;
    const run = await findRun(engine.ledger, round.runId);
    if (!run || !isAtStage(run, round)) return 'abandon';
    const view = await viewStage(engine, run, round.stage, finishedShards);
    const judgement = judgeStage(view, round.startedAt, now, timing);
    if (judgement.verdict !== 'running') return judgement.verdict;
    if (now >= trustedFrom) await act(engine, round, view, judgement, options);

    for (let first = 0; first < view.tasks.length; first += SHARD_SIZE) {
      const shard = view.tasks.slice(first, first + SHARD_SIZE);
      if (shard.every((task) => winnerOf(task, view.scope.generation))) finishedShards.set(first / SHARD_SIZE, shard);
    }
    const read = view.tasks.length - finishedShards.size * SHARD_SIZE;
    const wait = pauseAfter(read, timing);
    if (Date.now() + wait > (options.until ?? Infinity)) return 'running';
    lookedAt = Date.now();
    await pause(wait, options.signal);
  }
  return 'abandon';
}

async function act(
  engine: Engine,
  round: Round,
  view: StageView,
  judgement: Judgement,
  { launch }: WatchOptions,
): Promise<void> {
  const { ledger, timing } = engine;
  const { runId, epoch, stage } = round;
  const message = `The worker sent no heartbeat for ${showDuration(timing.silence)}: it was killed or frozen`;

  const end = ({ task, token }: Judgement['silent'][number]): Promise<TaskRecord> =>
    updateTask(ledger, { runId, stage, task }, (record) => {
      const now = Date.now();
      if (now - (heldBy(record, token)?.seenAt ?? now) <= timing.silence) return record;
      return endAttempt(record, token, { state: 'failed', failure: { kind: 'silent', message } }, now);
    });

  // The marker is conditional, so of two watchers only one starts the attempt.
  const request = async (task: number, backup: boolean): Promise<void> => {
    const seen = view.tasks[task].requestedAt;
    const requestedAt = Date.now();
    const marked = await updateTask(ledger, { runId, stage, task }, (record) => {
      if (record.requestedAt !== seen || (backup && inScope(record.backupClaim, view.scope))) return record;
      return { ...record, requestedAt, backupClaim: backup ? view.scope : record.backupClaim };
    });
    if (marked.requestedAt === requestedAt) await launch({ runId, epoch, stage, task, backup });
  };

  const concurrency = 16;
  await pMap(judgement.silent, end, { concurrency });
  await pMap(judgement.orphans, (task) => request(task, false), { concurrency });
  await pMap(judgement.backups, (task) => request(task, true), { concurrency });
}
