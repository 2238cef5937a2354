import { Refusal } from '../../errors.ts';
import type { JobOptions } from '../../plan/options.ts';
import type { Capacity } from '../../plan/plan.ts';
import { MB, parseSize, showSize } from '../../units.ts';
import type { StackInfo } from './settings.ts';

/** The Lambda runtime and the supervisor, with the parts that it is uploading. */
const SUPERVISOR_MEMORY = 256 * MB;
/** Invocations left for the watcher, and for a trigger or the end of another run. */
const SPARE_CONCURRENCY = 2;

export function stackCapacity(info: StackInfo, accountLimit = Infinity): Capacity {
  const { concurrency, memory, disk, timeLimit, region } = info;
  const workers = Math.max(1, Math.min(concurrency, accountLimit - SPARE_CONCURRENCY));
  return { place: 'cloud', workers, memory: memory - SUPERVISOR_MEMORY, billedMemory: memory, disk, timeLimit, region };
}

/** A run may ask for less than the stack has. More workers are not to be had, and more memory is refused. */
export function fitOptions<Options extends Pick<JobOptions, 'workers' | 'memory'>>(
  options: Options,
  capacity: Capacity,
): Options {
  if (options.memory !== undefined && parseSize(options.memory) > capacity.memory) {
    const most = showSize(capacity.memory);
    throw new Refusal(`The stack's workers have ${most} for a job. Ask for less, or deploy it with more memory.`);
  }
  return { ...options, workers: Math.min(options.workers ?? Infinity, capacity.workers) };
}
