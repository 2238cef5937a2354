import type { Span } from './shard.ts';

/** A stage with more tasks than this has several to a row. */
const MOST_ROWS = 120;
const MOST_OF_A_KIND = 150;
const SLOWNESS = 2;

/** `stopped`: it was overtaken, or its run stopped. */
export type BarKind = 'done' | 'running' | 'stopped' | 'straggler' | 'backup' | 'failed';

export interface Bar {
  kind: BarKind;
  task: number;
  /** Absent if the bar stands for all such attempts in its row, of which `task` is the first. */
  attempt?: number;
  /** Milliseconds since the run started. */
  start: number;
  end: number;
}

export interface Timeline {
  tasksPerRow: number;
  bars: Bar[];
  /** Of all attempts, also those that have no bar of their own. */
  counts: Partial<Record<BarKind, number>>;
}

export interface Clock {
  start: number;
  now: number;
  /** How far behind its peers an attempt must be, at the least, to be called a straggler. */
  lag: number;
}

/** Ordinary attempts merge into rows, and the others keep their own bars, so its size is bounded. */
export function timelineOf(spans: Span[], tasks: number, { start, now, lag }: Clock): Timeline {
  const tasksPerRow = Math.ceil(tasks / MOST_ROWS);
  const usual = median(spans.filter(({ state }) => state === 'committed').map((span) => span.end - span.start));
  const tooLong = usual === undefined ? Infinity : Math.max(usual * SLOWNESS, usual + lag);
  const counts: Timeline['counts'] = {};
  const single: Partial<Record<BarKind, Bar[]>> = {};
  const merged: Record<'done' | 'stopped' | 'running', Bar[]> = { stopped: [], done: [], running: [] };

  for (const span of spans) {
    const end = span.state === 'running' ? Math.max(now, span.end) : span.end;
    const kind = kindOf(span, end - span.start > tooLong);
    counts[kind] = (counts[kind] ?? 0) + 1;
    const bar: Bar = { kind, task: span.task, start: span.start - start, end: end - start };
    if (tasksPerRow > 1 && (kind === 'done' || kind === 'stopped' || kind === 'running')) {
      const row = Math.floor(span.task / tasksPerRow);
      merged[kind][row] ??= bar;
      merged[kind][row].start = Math.min(merged[kind][row].start, bar.start);
      merged[kind][row].end = Math.max(merged[kind][row].end, bar.end);
    } else {
      single[kind] ??= [];
      single[kind].push({ ...bar, attempt: span.number });
    }
  }
  const bars = [...Object.values(merged).flat(), ...Object.values(single).flatMap(longest)];
  return { tasksPerRow, bars, counts };
}

function kindOf({ state, backup }: Span, isSlow: boolean): BarKind {
  if (state === 'failed') return 'failed';
  if (backup) return 'backup';
  if (isSlow) return 'straggler';
  return state === 'committed' ? 'done' : state === 'running' || state === 'paused' ? 'running' : 'stopped';
}

function longest(bars: Bar[]): Bar[] {
  return bars.sort((a, b) => b.end - b.start - (a.end - a.start)).slice(0, MOST_OF_A_KIND);
}

export function median(numbers: ArrayLike<number>): number | undefined {
  return Float64Array.from(numbers).sort()[numbers.length >> 1];
}
