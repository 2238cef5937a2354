import { beforeEach, describe, expect, test } from 'vitest';
import { DiskLedger } from '../../shared/ledger/disk.ts';
import { DynamoLedger } from '../../shared/ledger/dynamodb.ts';
import { tempFolder } from '../support/folders.ts';
import { key, NEVER, useDynamoDb } from './helpers.ts';

const newTable = useDynamoDb();

describe.each(['disk', 'DynamoDB'])('the ledger on %s', (place) => {
  let open;
  let ledger;

  beforeEach(async () => {
    const location = place === 'disk' ? tempFolder() : (await newTable()).table;
    open = () => (place === 'disk' ? new DiskLedger(location) : new DynamoLedger(location));
    ledger = open();
  });

  test('starts empty', async () => {
    expect(await ledger.get(key)).toBeUndefined();
    expect(await ledger.list(key.group)).toEqual([]);
  });

  test('removes one item for every reader, and minds no absent one', async () => {
    const kept = { ...key, name: 'kept' };
    for (const each of [key, kept]) await ledger.put(each, 1, 'value', NEVER);
    const reader = open();
    await reader.get(key);
    await ledger.remove(key);
    await ledger.remove(key);
    expect(await reader.get(key)).toBeUndefined();
    expect((await reader.list(key.group)).map(({ name }) => name)).toEqual(['kept']);
    expect(await reader.put(key, 2, 'late', NEVER)).toBe(false);
  });

  test('accepts only the next version', async () => {
    const results = [];
    for (const version of [2, 1, 1, 3, 2, 2, 1]) results.push(await ledger.put(key, version, results.length, NEVER));
    expect(results).toEqual([false, true, false, false, true, false, false]);
    expect(await ledger.get(key)).toEqual({ name: key.name, version: 2, value: 4 });
  });

  test.each([[null], [''], [0], [[]], [{ text: 'é\n"😀\u2028\ud800', nested: [1.5, { a: false }] }]])(
    'keeps the value %j',
    async (value) => {
      await ledger.put(key, 1, value, NEVER);
      expect((await open().get(key)).value).toEqual(value);
    },
  );

  test('changing a value that was written or read changes nothing stored', async () => {
    const value = ['kept'];
    await ledger.put(key, 1, value, NEVER);
    value.push('written');
    (await ledger.get(key)).value.push('got');
    (await ledger.list(key.group))[0].value.push('listed');
    expect((await ledger.get(key)).value).toEqual(['kept']);
  });

  test('a reader that polls sees each write of another', async () => {
    const reader = open();
    for (const version of [1, 2, 3]) {
      expect(await reader.list(key.group)).toHaveLength(Math.min(1, version - 1));
      await ledger.put(key, version, 'value', NEVER);
      expect((await reader.get(key)).version).toBe(version);
    }
  });

  test('keeps groups with like names apart', async () => {
    const groups = ['run', 'run/a', 'run/A', 'run-a', 'run/a/0', 'run/ab', '..', 'x'.repeat(400)];
    for (const group of groups) await ledger.put({ group, name: 'item' }, 1, group, NEVER);
    for (const group of groups) expect(await ledger.list(group)).toEqual([{ name: 'item', version: 1, value: group }]);
  });

  test('of 50 racers one wins each version, even if all write the same value', async () => {
    const racers = Array.from({ length: 50 }, open);
    for (const version of [1, 2, 3]) {
      const results = await Promise.all(racers.map((racer) => racer.put(key, version, 'same', NEVER)));
      expect(results.filter(Boolean)).toHaveLength(1);
    }
  });

  test('lists a group of more than 1 MB', async () => {
    const names = Array.from({ length: 120 }, (_, index) => `map-${index}`).sort();
    await Promise.all(names.map((name) => ledger.put({ ...key, name }, 1, 'x'.repeat(20_000), NEVER)));
    expect((await open().list(key.group)).map(({ name }) => name).sort()).toEqual(names);
  });
});
