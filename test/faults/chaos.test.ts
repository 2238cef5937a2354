// SEEDS=2000 runs more of them, and SEED=N starts from that one.
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { sumTallies } from '../../shared/ledger/tally.ts';
import { reportRun } from '../../shared/run/report.ts';
import { inlineBed } from '../support/inline.ts';
import { JOBS, readLines, someText } from '../support/jobs.ts';
import { oracle, tsvLines } from '../support/oracle.ts';
import { CHAOS_TIMING, driveThroughChaos, seededRandom } from './chaos.ts';
import { leftovers } from './support.ts';

const first = Number(process.env.SEED ?? 1);
const seeds = Array.from({ length: Number(process.env.SEEDS ?? 40) }, (_, index) => first + index);
const faults = [];

test.each(seeds)('seed %i gives the right answer, once, and leaves nothing behind', async (seed) => {
  const random = seededRandom(seed);
  const pick = (choices) => choices[Math.floor(random() * choices.length)];
  const files = { a: someText(30, seed), b: someText(10, seed + 1) };
  const job = pick(Object.values(JOBS));
  const expected = oracle(job, files);
  const lines = tsvLines(expected.output).sort();
  const bed = inlineBed(files);

  const overwrite = random() < 0.5;
  if (overwrite) await bed.run({ map: (line, emit) => emit(`old ${line}`) }, { reducers: pick([1, 5]) });
  const old = overwrite && readLines(bed.output).sort();
  const torn = [];
  const checkOutput = () => {
    const success = path.join(bed.output, '_SUCCESS');
    if (!existsSync(success)) return;
    const whole = JSON.parse(readFileSync(success, 'utf8')).runId === run.runId ? lines : old;
    if (readLines(bed.output).sort().join() !== whole.join()) torn.push(readdirSync(bed.output));
  };

  bed.engine.timing = CHAOS_TIMING;
  const reducers = pick([1, 2, 4]);
  const shuffle = pick(['packed', 'packed', 'separate', 'merged']);
  const run = await bed.begin(job, { splitSize: pick([90, 200]), reducers, shuffle, overwrite, backups: true });
  faults.push(await driveThroughChaos(bed.engine, run, random, checkOutput));

  const report = await reportRun(bed.engine, await run.record());
  expect(report).toMatchObject({ status: 'succeeded', stats: { inputRecords: 40, outputRecords: lines.length } });
  expect(report.counters).toEqual(expected.counters);
  expect(readLines(bed.output).sort()).toEqual(lines);
  expect(torn).toEqual([]);
  expect(readdirSync(bed.output).filter((name) => !name.startsWith('part-'))).toEqual(['_SUCCESS']);
  expect(leftovers(bed.engine.home)).toEqual([]);
  expect(Object.values(await run.attempts()).flat()).not.toContain('running');
});

afterAll(() => console.log('Faults injected:', sumTallies(faults)));
