// A model of what a plan will take. It assumes that user code is as quick as a word count and emits as much as it
// reads, since nothing is known of it until it runs.
import { CLOUD_TIMING } from '../engine.ts';
import { sumTallies } from '../ledger/tally.ts';
import type { Plan, SplitRow, Stage } from '../plan/plan.ts';
import type { Planned } from '../plan/planner.ts';
import { GB, MB, SECOND } from '../units.ts';
import { type Cost, priceOf, type Usage } from './prices.ts';
import { TRANSITIONS } from './usage.ts';

/** Bytes a second, and times in milliseconds. */
export const RATES = {
  cpu: 60 * MB,
  network: 78e6,
  request: 30,
  requestsAtOnce: 16,
  taskStart: { local: 20, cloud: 600 },
  stageStart: { local: 100, cloud: 2 * SECOND },
} as const;

const BLOCK = 8 * MB;

export interface StageEstimate {
  name: string;
  tasks: number;
  bytes: number;
  milliseconds: number;
  usage: Usage;
}

export interface Estimate {
  stages: StageEstimate[];
  milliseconds: number;
  /** Only for a stack. */
  cost?: Cost;
}

export function estimateRun({ plan, rows }: Planned): Estimate {
  const stages = plan.stages.map((stage, index) => estimateStage(plan, stage, rows[index]));
  const milliseconds = stages.reduce((sum, stage) => sum + stage.milliseconds, 0);
  if (plan.capacity.place === 'local') return { stages, milliseconds };
  const crossRegionGb = (plan.foreignInputs ?? []).reduce((sum, { bytes }) => sum + bytes / GB, 0);
  return { stages, milliseconds, cost: priceOf(sumTallies([...stages.map(({ usage }) => usage), { crossRegionGb }])) };
}

function estimateStage(plan: Plan, stage: Stage, rows: SplitRow[] | undefined): StageEstimate {
  const { name, tasks, bytes } = stage;
  const { place, workers, memory, billedMemory = memory } = plan.capacity;
  const written = bytesWritten(plan, stage) / tasks;
  const reads = dataReads(plan, stage, rows);
  const transfer =
    ((bytes / tasks + written) / RATES.network) * SECOND + (reads / tasks / RATES.requestsAtOnce) * RATES.request;
  const perTask = RATES.taskStart[place] + (bytes / tasks / RATES.cpu) * SECOND + (place === 'cloud' ? transfer : 0);
  const milliseconds = RATES.stageStart[place] + Math.ceil(tasks / workers) * perTask;

  const beats = Math.floor(perTask / CLOUD_TIMING.heartbeat);
  const polls = milliseconds / CLOUD_TIMING.poll;
  const controlCalls = 2 + Math.floor(milliseconds / (60 * SECOND));
  const usage: Usage = {
    // Each task reads its row of a table, each worker the plan and the bundle, and the next step each task's index.
    s3Reads: reads + 3 * tasks + 2 * Math.min(tasks, workers),
    s3Writes: tasks * writesPerTask(stage, written) + 1,
    ledgerReadUnits: tasks * (4 + 2 * beats) + polls * (1 + Math.min(tasks, 2 * workers) / 8),
    ledgerWriteUnits: tasks * (2 + beats) + 3 * controlCalls,
    lambdaCalls: tasks + controlCalls,
    lambdaGbSeconds: ((tasks * perTask + milliseconds) / SECOND) * (billedMemory / GB),
    transitions:
      tasks * TRANSITIONS.perWorkerCall +
      controlCalls * TRANSITIONS.perControlCall +
      Math.ceil(tasks / 40) * TRANSITIONS.perLane,
  };
  return { name, tasks, bytes, milliseconds, usage };
}

function dataReads(plan: Plan, { input, tasks }: Stage, rows: SplitRow[] = []): number {
  if (input.from === 'band') return 2 * plan.stages[input.stage].tasks * input.bands;
  if (input.from === 'shuffle') {
    const producers = input.stages.map((source) => plan.stages[source]);
    return (
      tasks * producers.reduce((sum, { tasks, input }) => sum + tasks / (input.from === 'band' ? input.bands : 1), 0)
    );
  }
  const splits = rows.flatMap((row) => ('splits' in row ? row.splits : []));
  // A small file is one request. Else there is one for the file's head, and blocks that double from 1 MB.
  const blocks = (bytes: number): number =>
    bytes > BLOCK ? 3 + Math.ceil(bytes / BLOCK) : 1 + Math.ceil(Math.log2(Math.max(1, bytes / MB)));
  return splits.reduce(
    (sum, { size, start, end, take }) => sum + (size <= MB ? 1 : Number(start > 0) + (take ? 1 : blocks(end - start))),
    0,
  );
}

function bytesWritten(plan: Plan, stage: Stage): number {
  const { output, bytes } = stage;
  if (output.to === 'files') return bytes;
  if (output.to !== 'shuffle') return 0;
  const consumer = plan.stages.find(({ node, input }) => node === output.node && input.from === 'shuffle');
  return Math.min(bytes, consumer?.bytes ?? bytes);
}

function writesPerTask({ output }: Stage, bytes: number): number {
  const put = (size: number): number => (size > BLOCK ? 2 + Math.ceil(size / BLOCK) : 1);
  // Begin and complete an upload, its parts, and the two lists that clean-up and publishing read.
  if (output.to === 'files') return 4 + Math.max(1, Math.ceil(bytes / BLOCK));
  if (output.to === 'shuffle' && output.layout === 'separate')
    return 1 + output.partitions * put(bytes / output.partitions);
  return put(bytes);
}
