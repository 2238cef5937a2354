import { expect, test } from 'vitest';
import { runJob } from 'windrow/testing';
import wordCount from './word-count.ts';

test('counts words, whatever their case', async () => {
  const { output, counters } = await runJob(wordCount, ['Rake the hay.', 'The hay dries.']);
  expect(output).toEqual([
    ['dries', 1],
    ['hay', 2],
    ['rake', 1],
    ['the', 2],
  ]);
  expect(counters).toEqual({ lines: 2 });
});
