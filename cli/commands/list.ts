import type { Command } from 'commander';
import { listRuns } from '../../shared/run/list.ts';
import { openRunner } from '../../shared/run/run.ts';
import { showDuration } from '../../shared/units.ts';
import { printJson } from '../exit.ts';
import { addCommand, type CommonFlags, wholeNumber, withCommonFlags } from '../options.ts';
import { columns } from '../terminal/text.ts';

export function addList(program: Command): void {
  withCommonFlags(addCommand(program, 'list', 'list runs, newest first', 'list --stack Windrow --limit 5'))
    .option('--limit <n>', 'the most runs to show', wholeNumber, 50)
    .action(async (flags: CommonFlags & { limit: number }) => {
      const runs = await listRuns(await openRunner(flags), flags.limit);
      if (flags.json) return printJson(runs);
      const rows = runs.map((run) => [run.runId, run.job, run.status, showDuration(run.milliseconds), run.output]);
      console.log(runs.length > 0 ? columns([['RUN', 'JOB', 'STATUS', 'TIME', 'OUTPUT'], ...rows]) : 'No runs yet.');
    });
}
