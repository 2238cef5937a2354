import { isPermanent, showCause, showPlace } from '../failure.ts';
import { handleOf, type RunFailure, type RunRecord } from '../ledger/run-record.ts';

/** What happened, where, and what to do. */
export function showFailure(run: RunRecord, failure: RunFailure): string {
  const { task, step, attempts = 1, kind, final } = failure;
  if (kind === 'refused') return failure.message;
  const handle = handleOf(run);
  // A step's run is started and resumed by its workflow.
  const resume = (label: string, flags = ''): string[] =>
    run.parent ? [] : [`  ${label} windrow resume ${handle}${flags}`];
  if (step) {
    return [
      `The step "${step}" failed: ${failure.message}`,
      ...resume('To rerun it:      '),
      ...resume('With mended code: ', ' --workflow FILE'),
    ].join('\n');
  }

  const times = attempts > 1 ? ` ${attempts} times` : '';
  const lines = [
    task && (!final || failure.file)
      ? `${task} failed${times}${showPlace(failure)}: ${showCause(failure)}`
      : showCause(failure),
  ];
  const isAtRecord = !isPermanent(failure) && (failure.offset !== undefined || failure.key !== undefined);
  if (task && (isAtRecord || failure.userLine)) lines.push(`  See it again:  windrow debug ${handle} ${task}`);
  if (failure.skippable ?? isAtRecord) {
    lines.push(...resume(`${isAtRecord ? 'Or' : 'To'} go past it:`, ' --skip-bad-records 10'));
  }
  if (kind === 'service' || kind === 'silent') lines.push(...resume('To go on:     '));
  return lines.join('\n');
}
