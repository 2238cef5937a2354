// MapReduce in its plainest form: one process, everything in memory. The engine must give what this gives.

const RANKS = ['null', 'boolean', 'number', 'string', 'bytes', 'array'];

function kindOf(key) {
  if (key === null) return 'null';
  if (key instanceof Uint8Array) return 'bytes';
  return Array.isArray(key) ? 'array' : typeof key;
}

export function compareKeys(a, b) {
  const kind = kindOf(a);
  if (kind !== kindOf(b)) return RANKS.indexOf(kind) - RANKS.indexOf(kindOf(b));
  if (kind === 'string' || kind === 'bytes') return Buffer.compare(Buffer.from(a), Buffer.from(b));
  if (kind !== 'array') return Number(a) - Number(b);
  for (let at = 0; at < Math.min(a.length, b.length); at++) {
    const order = compareKeys(a[at], b[at]);
    if (order !== 0) return order;
  }
  return a.length - b.length;
}

export function linesOf(text) {
  const lines = text.replace(/^\uFEFF/, '').split(/\r\n|\r|\n/);
  return lines.at(-1) === '' ? lines.slice(0, -1) : lines;
}

/** Runs a job's definition over `files` (name → text). Gives the pairs in key order, and the counters. */
export function oracle({ map, combine, reduce, groupBy = (key) => key }, files, params = {}) {
  const counters = {};
  const add =
    (name) =>
    (amount = 1) => {
      counters[name] = (counters[name] ?? 0) + amount;
    };
  const context = { params, attempt: 1, counter: (name) => ({ add: add(name) }) };

  const pairs = [];
  for (const name of Object.keys(files).sort(compareKeys)) {
    for (const line of linesOf(files[name])) map(line, (...pair) => pairs.push(structuredClone(pair)), context);
  }
  pairs.sort(([a], [b]) => compareKeys(a, b));

  // With no `reduce`, `groupBy` only chooses a pair's partition.
  const groupOf = reduce ? groupBy : (key) => key;
  const groups = [];
  for (const [key, value] of pairs) {
    if (groups.length === 0 || compareKeys(groups.at(-1).key, groupOf(key)) !== 0)
      groups.push({ key: groupOf(key), values: [] });
    groups.at(-1).values.push(value);
  }

  const output = [];
  const emit = (key, value) => output.push([key, value]);
  for (const { key, values } of groups) {
    if (reduce) reduce(key, values, emit, context);
    else if (combine)
      emit(
        key,
        values.reduce((a, b) => combine(a, b)),
      );
    else for (const value of values) emit(key, value);
  }
  return { output, counters };
}

const ESCAPES = { '\t': '\\t', '\r': '\\r', '\n': '\\n', '\\': '\\\\' };

/** The lines that the TSV writer should give for `pairs`. */
export function tsvLines(pairs) {
  const cell = (item) =>
    typeof item === 'string' ? item.replace(/[\t\r\n\\]/g, (found) => ESCAPES[found]) : JSON.stringify(item);
  return pairs.map(([key, value]) => {
    if (value !== undefined) return `${cell(key)}\t${cell(value)}`;
    return typeof key === 'string' ? key : cell(key);
  });
}
