import { SHARD_SIZE } from '../ledger/tasks.ts';

/** The most iterations that an inline Map state runs at once. */
const MAX_WIDTH = 40;

/** Tasks `first` to `last`, both included, run `width` at a time. Only this passes through Step Functions. */
export interface Lane {
  first: number;
  last: number;
  width: number;
}

export interface Lanes {
  lanes: Lane[];
  lanesAtOnce: number;
}

/** At about 45 bytes each, this many leave room in a 256 KiB payload. Any more wait for the next round. */
const MAX_LANES = 2500;

/** Lanes over `tasks`, which are in order, that keep close to `workers` busy and never more. */
export function planLanes(tasks: number[], workers: number): Lanes {
  const busy = Math.min(workers, tasks.length);
  let lanesAtOnce = Math.ceil(busy / MAX_WIDTH);
  // When everything fits at once, a short last lane wastes nothing. Otherwise equal lanes must fit under the cap.
  const width = tasks.length <= workers ? Math.ceil(busy / lanesAtOnce) : Math.floor(busy / lanesAtOnce);
  const perLane = Math.ceil(tasks.length / lanesAtOnce);
  const length = Math.ceil(perLane / Math.ceil(perLane / (Math.floor(SHARD_SIZE / width) * width)) / width) * width;

  const lanes: Lane[] = [];
  for (const task of tasks) {
    const lane = lanes.at(-1);
    // A lane may span tasks that are committed: their invocations return at once.
    if (lane && task - lane.first < length) lane.last = task;
    else if (lanes.length < MAX_LANES) lanes.push({ first: task, last: task, width });
    else break;
  }
  if (tasks.length <= workers) lanesAtOnce = lanes.length;
  return { lanes, lanesAtOnce: Math.min(lanesAtOnce, lanes.length) };
}
