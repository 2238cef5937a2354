import { readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { readers } from '../../shared/index.ts';
import { duckdbParquet, query as queryDirectly } from '../formats/duckdb.ts';
import { recordsOf } from '../formats/support.ts';
import { windrow } from '../support/command.ts';
import { tempFolder } from '../support/folders.ts';

/** Runs `sql` over the files as the table `t`. Gives the error, or the path of the part. */
async function runStep(files, sql, format = 'jsonl', values = {}) {
  const step = JSON.stringify({ query: sql, format, values, options: { input: { t: 'in' } } });
  const flow = `import { defineWorkflow } from 'windrow'; export default defineWorkflow().sql('q', ${step});`;
  const folder = tempFolder({ 'flow.js': flow, ...files });
  const { json } = await windrow(folder, ['run', 'flow.js', '-o', 'out', '--json']);
  return { error: json.error, result: json.steps.q.result, part: path.join(folder, `out/q/part-00000.${format}`) };
}

async function queryText(files, sql = 'SELECT * FROM t') {
  const { error, part } = await runStep(files, sql);
  return error ?? readFileSync(part, 'utf8');
}

async function query(files, sql) {
  const text = await queryText(files, sql);
  return (text.match(/.+/g) ?? []).map((line) => JSON.parse(line));
}

test.each([
  [
    { 'in/a.tsv': '1.10\t1\n1.1\t2.5\na\\tb\t3\n' },
    [
      { key: '1.10', value: 1 },
      { key: '1.1', value: 2.5 },
      { key: 'a\tb', value: 3 },
    ],
  ],
  [{ 'in/a.tsv': '' }, []],
  [{ 'in/a.csv': 'a,b,c\n0.12345678901234567891,NaN,1.50\n' }, [{ a: '0.12345678901234567891', b: 'NaN', c: 1.5 }]],
  [
    { 'in/a.csv': 'zip;id;day;n\n01234;12345678901234567890;01/02/2026;\n', 'in/b.csv': 'n,zip\n5,99999\n' },
    [
      { zip: '01234', id: '12345678901234567890', day: '01/02/2026', n: null },
      { zip: '99999', id: null, day: null, n: 5 },
    ],
  ],
  [
    { 'in/a.csv': 'zero,late,time\n0000-00-00,2026-02-30,2026-01-02 25:00:00\n' },
    [{ zero: '0000-00-00', late: '2026-02-30', time: '2026-01-02 25:00:00' }],
  ],
  [{ 'in/a.jsonl': '{"day":"01-02-2026","zip":"01234"}\n' }, [{ day: '01-02-2026', zip: '01234' }]],
])('a query sees %j unchanged', async (files, rows) => {
  expect(await query(files)).toEqual(rows);
});

test('a ragged row in a table is named, and not guessed around', async () => {
  expect(await queryText({ 'in/a.csv': `city,n\n${'Oslo,1\n'.repeat(50)}Paris, TX,3\n` })).toMatch(
    /a\.csv at byte 357: .*needs quotes/,
  );
});

test.each([
  [
    'text that looks like a date, a time or a UUID',
    '{"a":"12-03-24","b":"10:30","c":"123E4567-E89B-12D3-A456-426614174000"}',
  ],
  ['the same inside objects and lists', '{"o":{"t":"10:30","l":["1-2-3",null]}}'],
  ['long integers', '{"a":9007199254740993,"b":12345678901234567890123}\n{"a":-1,"b":12345678901234567890124}'],
  ['values of several kinds', '{"a":"1"}\n{"a":1}\n{"a":[true]}\n{"a":null}'],
  ['objects that cannot be structs', '{"a":{},"b":{"x":1,"X":2},"c":{"":1},"d":[]}'],
  ['odd names', `{"it's":1,"\\"":2,"a.b":{"/":3},"line":4,"__proto__":5}`],
  ['the word NaN', '{"NaN":"a \\" NaN"}'],
])('JSON Lines pass through a query unchanged: %s', async (_name, lines) => {
  expect(await queryText({ 'in/a.jsonl': `\ufeff${lines}\r\n\n` })).toBe(`${lines}\n`);
});

test('a JSON column gets the type that holds all of its values, in all files', async () => {
  const files = {
    'in/a.jsonl': `{"n":1,"x":1,"long":9007199254740993,"day":"2026-01-02","at":"2026-01-02T03:04:05.678Z","ok":true}`,
    'in/b.jsonl': '{"x":1.5,"long":0.5,"o":{"l":[1]}}\n7',
  };
  const [{ types }] = await query(files, 'SELECT list(column_type) AS types FROM (DESCRIBE t)');
  expect(types.join()).toBe('BIGINT,DOUBLE,VARCHAR,DATE,TIMESTAMP WITH TIME ZONE,BOOLEAN,STRUCT(l BIGINT[]),BIGINT');
  expect(await query(files, 'SELECT long, value FROM t')).toEqual([
    { long: '9007199254740993', value: null },
    { long: '0.5', value: null },
    { long: null, value: 7 },
  ]);
});

test.each([
  ['{"a":1}\n{"a":', /a\.jsonl at byte 8: .*not JSON/],
  ['{"a":1}\n{"A":2}', /a\.jsonl at byte 8: .*differ only in letter case/],
  [Array.from({ length: 2001 }, (_, key) => `{"k${key}":1}`).join('\n'), /a\.jsonl at byte \d+: .*over 2000 fields/],
])('a JSON row that no table can hold is named (%#)', async (text, error) => {
  expect(await queryText({ 'in/a.jsonl': text })).toMatch(error);
});

test.each(['csv', 'jsonl', 'parquet'])(
  "a folder adds a column to %s, and replaces no row's own value",
  async (format) => {
    const fileOf = ({ dt, n }) => {
      if (format === 'jsonl') return JSON.stringify({ n, dt });
      if (format === 'csv') return dt ? `n,dt\n${n},${dt}` : `n\n${n}`;
      return duckdbParquet(`SELECT ${n} AS n${dt ? `, '${dt}' AS dt` : ''}`);
    };
    const files = {
      [`in/dt=a/code=12-03-24/hour=7/p.${format}`]: await fileOf({ n: 1, dt: 'own' }),
      [`in/dt=b%2Fc/code=__HIVE_DEFAULT_PARTITION__/p.${format}`]: await fileOf({ n: 2 }),
    };
    expect(await query(files)).toEqual([
      { n: 1, dt: 'own', code: '12-03-24', hour: 7 },
      { n: 2, dt: 'b/c', code: null, hour: null },
    ]);
  },
);

test('a sum of integers is exact in Parquet, also inside a list or a struct', async () => {
  const sql = `SELECT sum(a) AS s, [sum(a)] AS l, {'HUGEINT': sum(a)} AS o FROM t`;
  const { part } = await runStep({ 'in/a.jsonl': '{"a":9007199254740992}\n{"a":1}' }, sql, 'parquet');
  const [{ all }] = await queryDirectly(`SELECT [s, l[1], o.HUGEINT]::VARCHAR[] AS "all" FROM '${part}'`);
  expect(all).toEqual(Array(3).fill('9007199254740993'));
});

test.each([
  ['jsonl', '0 / a'],
  ['jsonl', '[-1 / a]'],
  ['csv', '1 / a'],
])('%s is not given %s, which is no number', async (format, value) => {
  const { error } = await runStep({ 'in/a.csv': 'a\n1\n0\n' }, `SELECT a, ${value} AS r FROM t`, format);
  expect(error).toMatch(/NaN or an infinity.* in \{"a":0,"r":/);
});

async function parquetFiles(...values) {
  const files = values.map(async (value, index) => [
    `in/${index}.parquet`,
    await duckdbParquet(`SELECT ${value} AS m`),
  ]);
  return Object.fromEntries(await Promise.all(files));
}

test.each([
  [['19.99::DECIMAL(10, 2)', '5::DECIMAL(38, 0)'], /"m" is DECIMAL\(10,2\) in .*0\.parquet.*cannot hold 19\.99/],
  [['0.5::DOUBLE', '9007199254740993'], /"m" is BIGINT in .*1\.parquet.*cannot hold 9007199254740993/],
])('Parquet files with %j are not rounded to one type', async (values, error) => {
  expect(await queryText(await parquetFiles(...values))).toMatch(error);
});

test.each([
  [
    ['1::INTEGER', '0.5::DOUBLE'],
    [1, 0.5],
  ],
  [
    ['{a: 1}', '{a: 2, b: 3}'],
    [
      { a: 1, b: null },
      { a: 2, b: 3 },
    ],
  ],
])('Parquet files with %j share a type that holds both', async (values, seen) => {
  expect(await query(await parquetFiles(...values))).toEqual(seen.map((m) => ({ m })));
});

test.each([{ 'in/a.jsonl': '{"id":1,"refund":null}' }, { 'in/a.csv': 'id,refund\n1,' }])(
  'a column with no values can be used as any type, in %j',
  async (files) => {
    const sql = 'SELECT sum(coalesce(refund, 0)) AS n, max(upper(refund)) AS text FROM t';
    expect(await query(files, sql)).toEqual([{ n: 0, text: null }]);
    const { part } = await runStep(files, 'FROM t', 'parquet');
    expect(await recordsOf(readers.parquet(), readFileSync(part))).toEqual([{ id: 1n, refund: null }]);
  },
);

test.each([
  ['99999999999999.99', undefined],
  ['9007199254740993', undefined],
  [`[1.50, 1e21, 1 / 3]`, { m: [1.5, 1e21, 1 / 3] }],
  [`'9007199254740993'`, { m: '9007199254740993' }],
])('the first row is passed on only if it is exact: %s', async (value, first) => {
  expect((await runStep({ 'in/a.csv': 'a\n1' }, `SELECT ${value} AS m`)).result.first).toEqual(first);
});

test.each([
  [{ least: [1] }, '[ 1 ] cannot be $least'],
  [{}, 'undefined cannot be $least'],
  [{ laest: 1 }, 'Did you mean "least"'],
])('values of %j are refused by name', async (values, error) => {
  expect((await runStep({ 'in/a.csv': 'a\n1' }, 'FROM t WHERE a > $least', 'jsonl', values)).error).toContain(error);
});
