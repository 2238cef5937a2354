import type { Command } from 'commander';
import type { ResumeOptions } from '../../shared/plan/request.ts';
import { openRunner } from '../../shared/run/run.ts';
import { follow } from '../follow.ts';
import { addCommand, type CommonFlags, resumeOptions, withAmendableFlags, withCommonFlags } from '../options.ts';

export function addResume(program: Command): void {
  const command = addCommand(program, 'resume <run>', 'go on with a failed or suspended run', 'resume 7f3a9c');
  withCommonFlags(withAmendableFlags(command)).action(async (runId: string, flags: CommonFlags & ResumeOptions) => {
    const runner = await openRunner(flags);
    await follow(flags, (following) => runner.resume(runId, { ...resumeOptions(flags), ...following }));
  });
}
