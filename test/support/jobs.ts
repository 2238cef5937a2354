import { readdirSync, readFileSync } from 'node:fs';
import path from 'node:path';

/** Definitions that both the engine and the oracle can run. Each function stands alone, so it can be written out. */
export const JOBS = {
  wordCount: {
    map: (line, emit, context) => {
      context.counter('lines').add();
      for (const word of line.split(/\s+/)) if (word) emit(word, 1);
    },
    combine: (a, b) => a + b,
  },
  /** Shows every record, in the order in which it arrived. */
  linesByLength: {
    map: (line, emit) => emit(line.length % 3, line),
    reduce: (key, values, emit, context) => {
      context.counter('keys').add();
      emit(key, [...values]);
    },
  },
  /** Its `combine` is associative but not commutative, and changes its first argument. */
  wordsByInitial: {
    map: (line, emit) => {
      for (const word of line.split(' ')) emit([[...word][0] ?? null, word.length > 2], [word]);
    },
    combine: (a, b) => {
      a.push(...b);
      return a;
    },
  },
  sort: { map: (line, emit) => emit(line), partition: 'range' },
  secondarySort: {
    map: (line, emit) => emit([line.length % 4, line], line),
    groupBy: (key) => key[0],
    reduce: (key, values, emit) => emit(key, [...values]),
  },
};

/** The text of a job's file for a definition. */
export function jobSource(definition) {
  const fields = Object.entries(definition).map(
    ([name, value]) => `  ${name}: ${typeof value === 'function' ? value : JSON.stringify(value)},`,
  );
  return `import { defineJob } from 'windrow';\nexport default defineJob({\n${fields.join('\n')}\n});\n`;
}

/** The text of each part, in name order. */
export function readParts(folder) {
  const names = readdirSync(folder).filter((name) => name.startsWith('part-'));
  return names.sort().map((name) => readFileSync(path.join(folder, name), 'utf8'));
}

/** The lines of all the parts, in name order. */
export function readLines(folder) {
  return readParts(folder).join('').split('\n').slice(0, -1);
}

/** Lines of a few words each, the same for the same arguments. */
export function someText(lines, seed = 1) {
  const word = (at) => `w${(at * at * 31 + seed * 17) % 101}`;
  return Array.from({ length: lines }, (_, line) => `${word(line)} ${word(line + seed)} é${word(3 * line)}\n`).join('');
}
