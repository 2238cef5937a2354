import type { StageRecord, StageTotals } from '../ledger/run-record.ts';
import { sumTallies, type Tally } from '../ledger/tally.ts';
import { attemptCount, type TaskRecord, winnerOf } from '../ledger/task-record.ts';

const ALWAYS_SHOWN: Tally = { inputRecords: 0, outputRecords: 0, skippedRecords: 0, tasks: 0, attempts: 0, backups: 0 };

/** Sums over winners. With `live`, a task that has none yet adds the counts of its furthest attempt, and no other. */
export function sumStage({ generation, counts }: StageRecord, tasks: TaskRecord[], live = false): StageTotals {
  const counted = tasks.map((task) => {
    const running = live ? task.attempts.filter(({ state }) => state === 'running') : [];
    return counts ? (winnerOf(task, generation) ?? running.sort((a, b) => b.done - a.done)[0]) : undefined;
  });
  const effort = tasks.map((task) => ({ attempts: attemptCount(task), backups: task.backups, reruns: task.reruns }));
  return {
    counters: sumTallies(counted.map((result) => result?.counters)),
    stats: sumTallies([...counted.map((result) => result?.stats), ...effort]),
    usage: sumTallies(tasks.map(({ usage }) => usage)),
  };
}

export function totalsOf(stages: StageRecord[]): StageTotals {
  return {
    counters: sumTallies(stages.map(({ totals }) => totals?.counters)),
    stats: sumTallies([ALWAYS_SHOWN, ...stages.flatMap(({ totals, tasks }) => [totals?.stats, { tasks }])]),
    usage: sumTallies(stages.map(({ totals }) => totals?.usage)),
  };
}
