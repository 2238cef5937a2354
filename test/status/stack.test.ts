import { expect, onTestFinished, test } from 'vitest';
import { servePage } from '../../cli/ui/serve.ts';
import { STACK, useBed } from '../stack/bed.ts';
import { NOISY_JOB } from './noisy-job.ts';

const bed = useBed();

test("a stack's run shows in status, logs and the page's data, with its cost", async () => {
  const { report } = await bed.run(NOISY_JOB, { '1.txt': 'fine\nbad\n' }, ['--skip-bad-records', '1']);
  await bed.settled();
  const [status, logs] = await Promise.all([bed.windrow(['status']), bed.windrow(['logs', report.runId])]);
  expect(status.report).toMatchObject({ runId: report.runId, status: 'succeeded', counters: { fine: 1 } });
  expect(logs.report.at(-1)).toMatchObject({
    task: 'map-0',
    state: 'committed',
    stdout: expect.stringMatching(/^saw fine\nsaw bad\n/),
  });

  const server = await servePage(bed.runner, { stack: STACK, port: 0 });
  onTestFinished(server.close);
  const view = await (await fetch(`${server.url}api/runs/${report.runId}`)).json();
  expect(view.cost.dollars).toBeGreaterThan(0);
  expect(view.skipped.records).toMatchObject([{ task: 'map-0', offset: 5 }]);
});
