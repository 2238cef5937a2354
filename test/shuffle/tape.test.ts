import { deepStrictEqual } from 'node:assert';
import { readdirSync } from 'node:fs';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Tape } from '../../shared/shuffle/tape.ts';
import { tempFolder } from '../support/folders.ts';
import { values } from './model.ts';

test('a tape gives back what was added since it was last cleared', () => {
  const scratch = tempFolder();
  const rounds = fc.array(fc.array(fc.tuple(values, values)), { maxLength: 3 });
  const property = fc.property(rounds, fc.constantFrom(1, 300, 1 << 20), (lists, memory) => {
    const tape = new Tape({ memory, scratch });
    for (const pairs of lists) {
      tape.clear();
      for (const [key, value] of pairs) {
        tape.add(key, value);
        expect(() => tape.add(key, [value, Symbol()])).toThrow(TypeError);
      }
      deepStrictEqual([...tape.pairs()], pairs);
    }
    tape.close();
  });
  fc.assert(property);
});

test('a tape past its memory uses a file, until it is closed', () => {
  const scratch = tempFolder();
  const tape = new Tape({ memory: 1024, scratch });
  for (let index = 0; index < 1000; index++) tape.add('key', index);
  expect(readdirSync(scratch)).toHaveLength(1);
  tape.close();
  expect(readdirSync(scratch)).toEqual([]);
});
