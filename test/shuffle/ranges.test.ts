import { expect, test } from 'vitest';
import { chooseBoundaries, KeySampler } from '../../shared/shuffle/ranges.ts';
import { tempFolder } from '../support/folders.ts';
import { readGroups, slowGroups, sort, times } from './model.ts';

function sample(pairs, rules = {}, capacity = 2000) {
  const sampler = new KeySampler(rules, capacity);
  for (const [key, value] of pairs) sampler.add(key, value);
  return sampler.finish();
}

function sortByRange(pairs, partitions, rules = {}, samples = [{ bytes: sample(pairs, rules), weight: 1 }]) {
  const folder = tempFolder();
  const partition = { boundaries: chooseBoundaries(samples, partitions) };
  const { segments, lengths } = sort(folder, pairs, { ...rules, partitions, partition });
  return { lengths, parts: segments.map((segment) => readGroups(folder, [segment], rules)) };
}

function expectEven(lengths) {
  expect(Math.max(...lengths) / Math.min(...lengths)).toBeLessThan(1.5);
}

test.each([undefined, 'desc', ['desc', 'asc']])('partitions are even and in total order (%j)', (order) => {
  const rules = { order, groupBy: (key) => key[0] };
  const pairs = times(10_000, (index) => [[index % 500, index], 'x'.repeat(index % 500 < 100 ? 100 : 1)]);
  const { parts, lengths } = sortByRange(pairs, 5, rules);
  expect(parts.flat()).toEqual(slowGroups(pairs, rules));
  expectEven(lengths);
});

const skewed = times(20_000, (index) => (index % 2 ? 10_001 : index));

test('a hot key is set apart, and the rest are even', () => {
  const pairs = skewed.map((key) => [key, 1]);
  const { parts, lengths } = sortByRange(pairs, 5);
  expect(parts[2].map(([key]) => key)).toContain(10_001);
  expect(parts[2].length).toBeLessThan(100);
  expectEven(lengths.toSpliced(2, 1));
});

test('with combine, a frequent key is hot only if its accumulator grows', () => {
  const combine = (a, b) => a + b;
  const withValue = (value) => skewed.map((key) => [key, value]);
  expectEven(sortByRange(withValue(1), 5, { combine }).lengths);
  expect(sortByRange(withValue('x'.repeat(50)), 5, { combine }).parts[2].length).toBeLessThan(100);
});

test('a sample counts for as much as its weight', () => {
  const low = times(1000, (index) => [index, 1]);
  const high = times(3000, (index) => [1000 + index, 1]);
  const samples = [
    { bytes: sample(low), weight: 1 },
    { bytes: sample(high.filter((_, index) => index % 30 === 0)), weight: 30 },
  ];
  expectEven(sortByRange([...low, ...high], 4, {}, samples).lengths);
});

test('a sample is bounded and repeatable', () => {
  const pairs = times(20_000, (index) => [index, 1]);
  expect(sample(pairs, {}, 100).length).toBeLessThan(2000);
  expect(sample(pairs, {}, 100)).toEqual(sample(pairs, {}, 100));
});

test('too few keys give fewer boundaries', () => {
  expect(chooseBoundaries([{ bytes: sample([]), weight: 1 }], 4)).toEqual([]);
  expect(chooseBoundaries([{ bytes: sample([['a'], ['b'], ['a']]), weight: 1 }], 4)).toHaveLength(1);
});
