// Everything that a job's file can import from 'windrow'.
export { InputError } from '../errors.ts';
export { readers } from '../formats/readers.ts';
export { writers } from '../formats/writers.ts';
export { defineJob } from './job.ts';
export { sideInput } from './settings.ts';
