// Makes a day of access logs, cleans them, ranks pages and sums traffic side by side, and writes a report.
//   windrow run examples/daily-report/workflow.ts --output daily
// With --param junk=0.5 the logs are too dirty, and it stops and says so.
import { defineWorkflow, readers, sideInput } from 'windrow';
import clean from './clean.ts';
import { accessLog } from './logs.ts';
import topPages from './top-pages.ts';

const MOST_REJECTED = 0.1;

function rejectedShare({ kept = 0, rejected = 0 }: Partial<Record<string, number>>): number {
  return rejected / (kept + rejected);
}

export default defineWorkflow({
  params: { day: { default: '2026-01-02' }, junk: { default: '0.02', description: 'the share of bad lines' } },
})
  .call('logs', {
    run({ params, write, folder }) {
      for (const server of [1, 2, 3]) write(`web${server}.log`, accessLog(params.day, server, Number(params.junk)));
      return { folder };
    },
  })
  .job('clean', {
    after: ['logs'],
    job: clean,
    options: ({ steps }) => ({ input: steps.logs.folder }),
    retries: 1,
  })
  .job('pages', {
    after: ['clean'],
    job: topPages,
    options: ({ steps }) => ({ input: steps.clean.output }),
  })
  .sql('traffic', {
    after: ['clean'],
    query: `SELECT count(*) AS requests, sum(bytes)::BIGINT AS bytes, count(*) FILTER (status >= $error) AS errors
            FROM requests`,
    values: { error: 500 },
    options: ({ steps }) => ({ input: { requests: steps.clean.output } }),
  })
  .fail('too-dirty', {
    after: ['clean'],
    when: ({ steps }) => rejectedShare(steps.clean.counters) > MOST_REJECTED,
    message: ({ steps }) =>
      `${steps.clean.counters.rejected} lines could not be read. See ${steps.clean.output}/_side.`,
  })
  .call('report', {
    after: ['clean', 'pages', 'traffic'],
    when: ({ steps }) => rejectedShare(steps.clean.counters) <= MOST_REJECTED,
    sideInputs: { pages: sideInput(readers.text(), (lines) => lines.map((line) => line.split('\t'))) },
    options: ({ steps }) => ({ input: { pages: steps.pages.output } }),
    run({ params, steps, side, write, folder }) {
      const { requests, bytes, errors } = steps.traffic.first ?? {};
      write('report.txt', `${params.day}: ${requests} requests, ${bytes} bytes, ${errors} server errors\n\n`);
      for (const [page, views] of side.pages) write('report.txt', `${views.padStart(6)}  ${page}\n`);
      return { file: `${folder}/report.txt` };
    },
  });
