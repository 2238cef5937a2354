import type { RunReport } from '../shared/run/report.ts';
import type { FollowOptions } from '../shared/run/runner.ts';
import { EXIT, exitCodeOf, printJson } from './exit.ts';
import type { CommonFlags } from './options.ts';
import { openProgress } from './terminal/progress.ts';
import { summarize } from './terminal/summary.ts';

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** Shows a run's progress until it ends or is interrupted, then prints its result and sets the exit status. */
export async function follow(flags: CommonFlags, start: (options: FollowOptions) => Promise<RunReport>): Promise<void> {
  const interrupt = new AbortController();
  // A second Ctrl-C does not wait. The run can still be resumed, as after any kill.
  const onSignal = (): void => (interrupt.signal.aborted ? process.exit(EXIT.interrupted) : interrupt.abort());
  for (const signal of SIGNALS) process.on(signal, onSignal);
  const progress = await openProgress(process.stderr);
  let report: RunReport;
  try {
    report = await start({
      signal: interrupt.signal,
      onProgress: (latest) => progress.show(latest),
      onPrint: (_task, _stream, text) => progress.print(text),
    });
    progress.show(report);
  } finally {
    progress.close();
    for (const signal of SIGNALS) process.off(signal, onSignal);
  }
  process.stderr.write(`${summarize(report, flags.stack)}\n`);
  if (flags.json) printJson(report);
  process.exitCode = exitCodeOf(report);
}
