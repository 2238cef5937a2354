// Everything that a job's file can import from 'windrow'.
export { InputError } from '../errors.ts';
export { foldersOf } from '../formats/output/folders.ts';
export { readers } from '../formats/readers.ts';
export { writers } from '../formats/writers.ts';
export { defineWorkflow } from '../workflow/define.ts';
export { defineJob } from './job.ts';
export { definePipeline } from './pipeline.ts';
export { sideInput } from './settings.ts';
