import { type Attempt, attemptsIn, hasBudget, inScope, type Scope, type TaskRecord } from '../ledger/task-record.ts';

const BACKUP_SHARE = 0.03;
/** A task is behind once it has taken this many times what its peers would have. */
const SLOWNESS = 2;

export function backupCap(tasks: number): number {
  return Math.max(1, Math.floor(tasks * BACKUP_SHARE));
}

/**
 * The tasks that should get a backup, furthest behind first. A task is measured against what its finished peers
 * would need for as many bytes, so one that is merely larger is left alone. So is one that will finish before a
 * backup could.
 */
export function chooseBackups(tasks: TaskRecord[], scope: Scope, now: number, leastLag: number): number[] {
  const allowed = backupCap(tasks.length) - tasks.filter(({ backupClaim }) => inScope(backupClaim, scope)).length;
  const peers = tasks.flatMap(({ attempts }) => attempts.filter(({ state }) => state === 'committed'));
  if (allowed <= 0 || peers.length === 0) return [];
  const usualTime = median(peers.map(({ startedAt, seenAt }) => seenAt - startedAt));
  const usualBytes = median(peers.map(({ bytes }) => bytes));

  const lateness = ({ startedAt, bytes, done }: Attempt): number => {
    const expected = usualTime * Math.max(1, bytes / Math.max(usualBytes, 1));
    const age = now - startedAt;
    const isBehind = age > expected * SLOWNESS && age - expected > leastLag;
    // One that seems nearly done may be stuck at the very end, so that excuse runs out.
    const isNearlyDone = age * (1 - done) < expected * done && age < expected * SLOWNESS * 2;
    return isBehind && !isNearlyDone ? age - expected : 0;
  };
  return tasks
    .filter((task) => !inScope(task.backupClaim, scope) && hasBudget(task, scope))
    .flatMap((task) =>
      attemptsIn(task, scope, 'running').map((attempt) => ({ task: task.task, late: lateness(attempt) })),
    )
    .filter(({ late }) => late > 0)
    .sort((a, b) => b.late - a.late)
    .slice(0, allowed)
    .map(({ task }) => task);
}

function median(numbers: number[]): number {
  return Float64Array.from(numbers).sort()[numbers.length >> 1];
}
