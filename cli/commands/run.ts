import type { Command } from 'commander';
import { openRunner } from '../../shared/run/run.ts';
import { follow } from '../follow.ts';
import { addCommand, type JobFlags, startOptions, withCommonFlags, withJobFlags } from '../options.ts';

export function addRun(program: Command): void {
  const command = addCommand(program, 'run <job>', 'run a job', 'run word-count.ts --input books --output counts');
  withCommonFlags(withJobFlags(command)).action(async (file: string, flags: JobFlags) => {
    const runner = await openRunner(flags);
    await follow(flags, (following) => runner.run(file, { ...startOptions(flags), ...following }));
  });
}
