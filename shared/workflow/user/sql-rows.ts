// Loads text files into DuckDB through Windrow's own readers, so that a query sees the rows that a job would, and a
// bad one is named. Each function gives a query for the rows, or `undefined` if there are none to take columns from.
import type { DuckDBAppender, DuckDBConnection } from '@duckdb/node-api';
import { InputError, messageOf } from '../../errors.ts';
import { isPlainObject } from '../../formats/options.ts';
import { jsonText } from '../../formats/output/json-text.ts';
import { readers } from '../../formats/readers.ts';
import type { Tools } from '../../job/program.ts';
import { identifier, quoted } from './sql-text.ts';
import { ExactType, JsonShape, MOST_FIELDS, whyNoColumn } from './sql-types.ts';

/** The column that says which of the table's files a row is from, by its place in `urlsOf`. */
export const FILE_NUMBER = 'windrow_file';

type Cells = Record<string, string | null>;

const UNESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r', '\\': '\\' };

/** Into a table of text for each set of columns, under one query that gives them their types. */
export async function loadCells(
  connection: DuckDBConnection,
  table: string,
  tools: Tools,
  isTsv: boolean,
): Promise<string | undefined> {
  const fileNumbers = fileNumbersOf(table, tools);
  const loads = new Map<string, { name: string; appender: DuckDBAppender }>();
  const types = new Map<string, ExactType<string>>(isTsv ? [['key', new ExactType({})]] : []);
  for await (const { path, records } of tools.read(table, isTsv ? readers.text() : readers.csv())) {
    const rows = records.map((record): Cells => (isTsv ? pairOf(record as string) : { ...(record as Cells) }));
    if (rows.length === 0) continue;
    const columns = Object.keys(rows[0]);
    let load = loads.get(JSON.stringify(columns));
    if (!load) {
      const name = `windrow_${table}_${loads.size}`;
      load = { name, appender: await createTable(connection, name, columns) };
      loads.set(JSON.stringify(columns), load);
      for (const column of columns) if (!types.has(column)) types.set(column, ExactType.ofCells());
    }
    for (const row of rows) {
      load.appender.appendInteger(fileNumbers.get(path) ?? 0);
      for (const column of columns) {
        const cell = row[column];
        if (cell === null || (cell === '' && !isTsv)) load.appender.appendNull();
        else {
          load.appender.appendVarchar(cell);
          types.get(column)?.add(cell);
        }
      }
      load.appender.endRow();
    }
  }
  for (const { appender } of loads.values()) appender.closeSync();
  if (loads.size === 0) return isTsv ? `SELECT 0 AS ${FILE_NUMBER}, '' AS key, NULL AS value WHERE false` : undefined;
  const typed = [...types].map(([column, { name }]) => `${identifier(column)}::${name} AS ${identifier(column)}`);
  const parts = [...loads.values()].map(({ name }) => `SELECT * FROM ${identifier(name)}`);
  return `SELECT ${FILE_NUMBER}, ${typed} FROM (${parts.join(' UNION ALL BY NAME ')})`;
}

/** Into a table of JSON text, under a query that spreads the fields into columns. */
export async function loadJson(connection: DuckDBConnection, table: string, tools: Tools): Promise<string | undefined> {
  const fileNumbers = fileNumbersOf(table, tools);
  const name = `windrow_${table}_json`;
  const appender = await createTable(connection, name, ['line']);
  const columns = new Map<string, JsonShape>();
  const shapeOf = (field: string): JsonShape => {
    const known = columns.get(field);
    if (known) return known;
    const problem =
      columns.size < MOST_FIELDS ? whyNoColumn(field, [...columns.keys()]) : `The rows have over ${MOST_FIELDS} fields`;
    if (problem) throw new Error(`${problem}. Reshape the rows with a job first.`);
    const shape = new JsonShape();
    columns.set(field, shape);
    return shape;
  };
  for await (const { path, records, offsetOf } of tools.read(table, readers.jsonl())) {
    for (const [index, record] of records.entries()) {
      const row = isPlainObject(record) ? record : { value: record };
      try {
        for (const field of Object.keys(row)) shapeOf(field).add(row[field]);
        appender.appendInteger(fileNumbers.get(path) ?? 0);
        appender.appendVarchar(jsonText(row));
      } catch (error) {
        throw new InputError(path, offsetOf(index), messageOf(error));
      }
      appender.endRow();
    }
  }
  appender.closeSync();
  if (columns.size === 0) return undefined;
  const structure = JSON.stringify(Object.fromEntries([...columns].map(([field, shape]) => [field, shape.structure])));
  return `SELECT ${FILE_NUMBER}, unnest(from_json(line, ${quoted(structure)})) FROM ${identifier(name)}`;
}

async function createTable(connection: DuckDBConnection, name: string, columns: string[]): Promise<DuckDBAppender> {
  const texts = columns.map((column) => `${identifier(column)} VARCHAR`);
  await connection.run(`CREATE TABLE ${identifier(name)} (${FILE_NUMBER} INTEGER, ${texts})`);
  return connection.createAppender(name);
}

function fileNumbersOf(table: string, tools: Tools): Map<string, number> {
  return new Map(tools.urlsOf(table).map((url, number) => [url, number]));
}

/** A line as the TSV writer leaves it. A key with no value is written as it is. */
function pairOf(line: string): Cells {
  const tab = line.indexOf('\t');
  if (tab < 0) return { key: line, value: null };
  const plain = (field: string): string => field.replace(/\\([tnr\\])/g, (_escape, letter) => UNESCAPED[letter]);
  return { key: plain(line.slice(0, tab)), value: plain(line.slice(tab + 1)) };
}
