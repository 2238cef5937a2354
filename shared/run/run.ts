import { fileURLToPath } from 'node:url';
import { fileOfJob } from '../job/origin.ts';
import type { Job } from '../job/program.ts';
import { refuseUnknownNames } from '../names.ts';
import { LocalRunner } from './local/local-runner.ts';
import type { RunReport } from './report.ts';
import type { Runner, StartOptions } from './runner.ts';

export interface Where {
  /** The name of a deployed stack. Default: this machine. */
  stack?: string;
  /** Where local runs keep their state. Default: `WINDROW_HOME`, or else `.windrow`. */
  home?: string;
}

export interface RunOptions extends StartOptions, Where {}

const OPTION_NAMES = Object.keys({
  input: true,
  output: true,
  reducers: true,
  splitSize: true,
  workers: true,
  memory: true,
  params: true,
  skipBadRecords: true,
  overwrite: true,
  taskTimeout: true,
  backups: true,
  maxCost: true,
  shuffle: true,
  external: true,
  signal: true,
  onProgress: true,
  onPrint: true,
  stack: true,
  home: true,
} satisfies Record<keyof RunOptions, true>);

/** A run that ended without its result. */
export class RunFailed extends Error {
  override readonly name = 'RunFailed';
  readonly report: RunReport;

  constructor(report: RunReport) {
    super(report.error ?? `Run ${report.runId} is ${report.status}.`);
    this.report = report;
  }
}

export async function openRunner({ stack, home }: Where): Promise<Runner> {
  if (stack === undefined) return new LocalRunner(home);
  const { openStack } = await import('./cloud/stack-runner.ts');
  return openStack(stack);
}

/**
 * Runs a job to its end, as `windrow run` does. `job` is the path of a job's file, or that file's default export.
 * It throws a `Refusal` if nothing ran, and a `RunFailed` if the run did not succeed.
 */
export async function run(job: Job | string | URL, options: RunOptions): Promise<RunReport> {
  const file = typeof job === 'string' ? job : job instanceof URL ? fileURLToPath(job) : fileOfJob(job, run);
  refuseUnknownNames(Object.keys(options), OPTION_NAMES, 'an option of run()');
  const report = await (await openRunner(options)).run(file, options);
  if (report.status !== 'succeeded') throw new RunFailed(report);
  return report;
}
