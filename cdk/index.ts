export type { Location } from './location.ts';
export { MapReduce } from './map-reduce.ts';
export type { JobProps, MapReduceProps, Trigger } from './props.ts';
export type { TriggeredJob } from './triggered-job.ts';
