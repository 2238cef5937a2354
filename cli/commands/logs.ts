import type { Command } from 'commander';
import pMap from 'p-map';
import { openRunner } from '../../shared/run/run.ts';
import { printJson } from '../exit.ts';
import { addCommand, type CommonFlags, wholeNumber, withCommonFlags } from '../options.ts';

export function addLogs(program: Command): void {
  withCommonFlags(
    addCommand(program, 'logs <run> [task]', 'show what attempts printed, and why they failed', 'logs 7f3a9c map-12'),
  )
    .option('--limit <n>', 'with no task named, the most tasks to show', wholeNumber, 100)
    .action(async (given: string, task: string | undefined, flags: CommonFlags & { limit: number }) => {
      const { readAttempts, tasksThatPrinted } = await import('../../shared/status/logs.ts');
      const { showAttempt } = await import('../terminal/attempt.ts');
      const runner = await openRunner(flags);
      const run = await runner.find(given);
      const found = task === undefined ? await tasksThatPrinted(runner.engine, run, flags.limit + 1) : [];
      // The task that failed the run is always shown, and last, where the eye lands.
      const last = task ?? run.failure?.task;
      const names = [
        ...found.slice(0, flags.limit).filter((name) => name !== last),
        ...(last === undefined ? [] : [last]),
      ];
      const attempts = (await pMap(names, (name) => readAttempts(runner.engine, run, name), { concurrency: 8 })).flat();

      if (flags.json) printJson(attempts);
      else if (attempts.length > 0) console.log(attempts.map(showAttempt).join('\n\n'));
      else console.log(task === undefined ? 'No attempt has printed anything.' : 'That task has not started.');
      if (found.length > flags.limit) console.error('More tasks printed. Name one, or raise --limit.');
    });
}
