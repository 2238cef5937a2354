import { showCost } from '../../shared/cost/prices.ts';
import { shortId } from '../../shared/ledger/run-record.ts';
import { SKIPPED } from '../../shared/run/publish.ts';
import type { RunReport } from '../../shared/run/report.ts';
import { joinUrl } from '../../shared/storage/urls.ts';
import { showCount, showDuration, showSize } from '../../shared/units.ts';
import { columns, printable } from './text.ts';

/** A few lines on how a run ended, or where it stands, and what to do next. */
export function summarize(report: RunReport, stack?: string): string {
  const run = `${shortId(report.runId)}${stack ? ` --stack ${stack}` : ''}`;
  const time = showDuration(report.milliseconds);
  switch (report.status) {
    case 'succeeded':
      return `Done in ${time}.\n${figures(report)}`;
    case 'failed':
      return printable(report.error ?? 'Failed.');
    case 'cancelled':
      return 'Cancelled.';
    case 'suspended':
      return `Suspended after ${time}. To go on: windrow resume ${run}`;
    case 'running':
      return `Still running. To follow it: windrow status ${run} --watch\nTo stop it: windrow cancel ${run}`;
  }
}

export function figures({ stats, counters, output, cost, status }: RunReport): string {
  const {
    inputRecords,
    inputBytes = 0,
    outputRecords,
    outputBytes = 0,
    skippedRecords,
    tasks,
    attempts,
    backups,
  } = stats;
  const yet = status === 'succeeded' ? '' : ' (not published)';
  const rows = [
    ['read', `${showCount(inputRecords, 'record')}, ${showSize(inputBytes)}`],
    ['wrote', `${showCount(outputRecords, 'record')}, ${showSize(outputBytes)}, to ${output}${yet}`],
  ];
  if (skippedRecords > 0)
    rows.push(['skipped', `${showCount(skippedRecords, 'bad record')}, listed in ${joinUrl(output, SKIPPED)}${yet}`]);
  if (attempts > tasks)
    rows.push([
      'retried',
      `${showCount(attempts, 'attempt')} for ${showCount(tasks, 'task')}, with ${showCount(backups, 'backup')}`,
    ]);
  if (cost) rows.push(['cost', showCost(cost)]);
  for (const [name, count] of Object.entries(counters)) rows.push([name, showCount(count)]);
  return columns(rows, '  ');
}
