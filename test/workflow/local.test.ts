import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { expect, test } from 'vitest';
import { sqlLiteral } from '../../shared/workflow/user/sql-text.ts';
import { leftovers } from '../faults/support.ts';
import { start, until, windrow } from '../support/command.ts';
import { tempFolder, writeFiles } from '../support/folders.ts';
import { workflowSuite } from './suite.ts';

workflowSuite(() => {
  const folder = tempFolder();
  const read = (url) => (existsSync(url) ? readFileSync(url, 'utf8') : undefined);
  return {
    flags: [],
    env: { WINDROW_HOME: path.join(folder, 'home') },
    url: (name) => path.join(folder, name),
    read,
    write: (url, text) => writeFiles('/', { [url]: text }),
    events: (runId) =>
      read(path.join(folder, 'home/logs', runId, 'events.jsonl'))
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
  };
});

const RUN = ['run', 'flow.js', '--output', 'out', '--json'];
const flow = (steps) => `import { appendFileSync, existsSync } from 'node:fs';
import { defineWorkflow } from 'windrow';
export default defineWorkflow()${steps};`;

test('a workflow whose command was killed is resumed where it stood', async () => {
  const folder = tempFolder({
    'flow.js': flow(`.call('first', { run: () => appendFileSync('notes', 'first ') })
      .call('second', { after: ['first'], run() { appendFileSync('notes', 'second '); while (!existsSync('go')); } })`),
    notes: '',
  });
  const notes = () => readFileSync(path.join(folder, 'notes'), 'utf8');
  const running = start(folder, RUN);
  await until(() => notes().includes('second'));
  running.child.kill('SIGKILL');
  await running.ended;
  writeFiles(folder, { go: '' });
  const [{ runId, status }, ...others] = (await windrow(folder, ['list', '--json'])).json;
  expect([status, others]).toEqual(['suspended', []]);
  expect((await windrow(folder, ['resume', runId])).code).toBe(0);
  expect([notes(), leftovers(path.join(folder, '.windrow'))]).toEqual(['first second second ', []]);
});

test.each([`''`, `'.'`, `'..'`, `'.windrow'`])('a step will not delete %s', async (target) => {
  const folder = path.join(
    tempFolder({ 'inside/flow.js': flow(`.delete('all', { path: () => ${target} })`) }),
    'inside',
  );
  expect((await windrow(folder, RUN)).json.steps.all.status).toBe('failed');
  expect(existsSync(path.join(folder, 'flow.js'))).toBe(true);
});

test('an athena step says that it needs a stack', async () => {
  const folder = tempFolder({ 'flow.js': flow(`.athena('big', { query: 'SELECT 1' })`) });
  expect((await windrow(folder, RUN)).json.error).toContain('needs a stack');
});

test('a value for Athena stays a value', () => {
  expect([`x' OR '1'='1`, 1.5, true, null].map(sqlLiteral)).toEqual([`'x'' OR ''1''=''1'`, '1.5', 'true', 'null']);
  expect(() => sqlLiteral({})).toThrow('cannot be a value');
});

async function query(files, sql = 'SELECT * FROM t') {
  const step = `.sql('q', { query: ${JSON.stringify(sql)}, options: { input: { t: 'in' } } })`;
  const folder = tempFolder({ 'flow.js': flow(step), ...files });
  const { json } = await windrow(folder, RUN);
  const lines = () => readFileSync(path.join(folder, 'out/q/part-00000.jsonl'), 'utf8').split('\n').slice(0, -1);
  return json.error ?? lines().map((line) => JSON.parse(line));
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
  expect(await query({ 'in/a.csv': `city,n\n${'Oslo,1\n'.repeat(50)}Paris, TX,3\n` })).toMatch(
    /a\.csv at byte 357: .*needs quotes/,
  );
});
