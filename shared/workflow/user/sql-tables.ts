// Turns the files of a named input into a DuckDB view. CSV and TSV go through Windrow's own readers, because
// DuckDB's guesses can drop a ragged row or turn the text `1.10` into the number 1.1.
import { mkdirSync, statSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import type { DuckDBAppender, DuckDBConnection } from '@duckdb/node-api';
import { Refusal } from '../../errors.ts';
import { foldersOf } from '../../formats/output/folders.ts';
import { readers } from '../../formats/readers.ts';
import type { Tools } from '../../job/program.ts';
import { identifier, quoted } from './sql-text.ts';

type Cells = Record<string, string | null>;

const FILE_READERS: Record<string, (files: string) => string> = {
  parquet: (files) => `read_parquet(${files}, union_by_name = true)`,
  // From every row, so that a late one which differs is no error. Only ISO text is taken for a date.
  jsonl: (files) =>
    `read_json(${files}, format = 'newline_delimited', union_by_name = true, sample_size = -1, ` +
    `dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%dT%H:%M:%S.%gZ')`,
};

const DAY_LENGTH = '2026-01-31'.length;
const TIME_OF_DAY = /^[T ]([01]\d|2[0-3]):[0-5]\d:[0-5]\d(\.\d{1,6})?(Z|[+-]\d\d:\d\d)?$/;

/** A column of text gets the first of these that holds all of its cells exactly. */
const EXACT_TYPES: Record<string, (cell: string) => boolean> = {
  BIGINT: (cell) => /^(0|-?[1-9]\d{0,17})$/.test(cell),
  DOUBLE: (cell) => isShortDecimal(cell) || isPrintedNumber(cell),
  DATE: isDay,
  TIMESTAMPTZ: (cell) => TIME_OF_DAY.test(cell.slice(DAY_LENGTH)) && isDay(cell.slice(0, DAY_LENGTH)),
};

const UNESCAPED: Record<string, string> = { t: '\t', n: '\n', r: '\r', '\\': '\\' };

export async function addTable(connection: DuckDBConnection, table: string, tools: Tools): Promise<void> {
  const urls = tools.urlsOf(table);
  const formats = new Set(urls.map((url) => /\.(parquet|jsonl|csv|tsv)(\.gz)?$/i.exec(url)?.[1].toLowerCase()));
  const [format] = formats;
  if (format === undefined || formats.size > 1) {
    const found = urls.length > 0 ? `, such as ${urls[0]},` : '';
    throw new Refusal(
      `The files of the table "${table}"${found} must all end in one of .parquet, .jsonl, .csv and .tsv.`,
    );
  }
  const source = await (format in FILE_READERS
    ? linkFiles(table, format, tools)
    : loadText(connection, table, format, tools));
  if (!source) {
    const advice = 'Write it as Parquet, or skip the step with "when".';
    throw new Refusal(`The table "${table}" has no rows to take its columns from. ${advice}`);
  }
  await connection.run(`CREATE VIEW ${identifier(table)} AS SELECT * FROM ${source}`);
}

/** Links of our own naming, so that no name is taken for a glob, and `dt=…` folders count wherever the bytes are. */
async function linkFiles(table: string, format: string, tools: Tools): Promise<string | undefined> {
  const links = (await tools.localize(table)).flatMap((file, number) => {
    if (statSync(file.path).size === 0) return [];
    const hive = /(\/[^/=*?[]+=[^/*?[]*)*(?=\/[^/]*$)/.exec(file.url)?.[0] ?? '';
    const link = path.join(
      tools.scratch,
      'tables',
      table,
      hive,
      `${number}.${format}${/\.gz$/i.test(file.url) ? '.gz' : ''}`,
    );
    mkdirSync(path.dirname(link), { recursive: true });
    symlinkSync(file.path, link);
    return quoted(link);
  });
  return links.length > 0 ? FILE_READERS[format](`[${links.join(', ')}]`) : undefined;
}

/** Into a table of text for each set of columns, under one query that gives them their types. */
async function loadText(
  connection: DuckDBConnection,
  table: string,
  format: string,
  tools: Tools,
): Promise<string | undefined> {
  const isTsv = format === 'tsv';
  const loads = new Map<string, { name: string; appender: DuckDBAppender }>();
  const fitting = new Map<string, string[]>(isTsv ? [['key', []]] : []);
  for await (const { path: url, records } of tools.read(table, isTsv ? readers.text() : readers.csv())) {
    const folders = foldersOf(url);
    const rows = records.map(
      (record): Cells => ({ ...folders, ...(isTsv ? pairOf(record as string) : (record as Cells)) }),
    );
    if (rows.length === 0) continue;
    const columns = Object.keys(rows[0]);
    let load = loads.get(JSON.stringify(columns));
    if (!load) {
      const name = `windrow_${table}_${loads.size}`;
      await connection.run(
        `CREATE TABLE ${identifier(name)} (${columns.map((column) => `${identifier(column)} VARCHAR`)})`,
      );
      load = { name, appender: await connection.createAppender(name) };
      loads.set(JSON.stringify(columns), load);
    }
    for (const row of rows) {
      for (const column of columns) {
        const cell = row[column];
        if (cell === null || (cell === '' && !isTsv)) load.appender.appendNull();
        else load.appender.appendVarchar(cell);
      }
      load.appender.endRow();
    }
    for (const column of columns) {
      const cells = rows.flatMap((row) => (isTsv ? (row[column] ?? []) : row[column] || []));
      fitting.set(
        column,
        (fitting.get(column) ?? Object.keys(EXACT_TYPES)).filter((type) => cells.every(EXACT_TYPES[type])),
      );
    }
  }
  for (const { appender } of loads.values()) appender.closeSync();
  if (loads.size === 0) return isTsv ? `(SELECT '' AS key, NULL AS value WHERE false)` : undefined;
  const typed = [...fitting].map(
    ([column, [type = 'VARCHAR']]) => `${identifier(column)}::${type} AS ${identifier(column)}`,
  );
  const parts = [...loads.values()].map(({ name }) => `SELECT * FROM ${identifier(name)}`);
  return `(SELECT ${typed} FROM (${parts.join(' UNION ALL BY NAME ')}))`;
}

/** A line as the TSV writer leaves it. A key with no value is written as it is. */
function pairOf(line: string): Cells {
  const tab = line.indexOf('\t');
  if (tab < 0) return { key: line, value: null };
  const plain = (field: string): string => field.replace(/\\([tnr\\])/g, (_escape, letter) => UNESCAPED[letter]);
  return { key: plain(line.slice(0, tab)), value: plain(line.slice(tab + 1)) };
}

/** As a job would write it, such as `1e-7`. A long run of digits is more likely an id. */
function isPrintedNumber(cell: string): boolean {
  return Number.isFinite(Number(cell)) && String(Number(cell)) === cell && !/^\d{16,}$/.test(cell);
}

/** Exports hold days such as `0000-00-00`, whose cast would fail the whole query. */
function isDay(cell: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(cell) && new Date(cell).toJSON()?.startsWith(cell) === true;
}

/** A double holds any 15 significant digits. */
function isShortDecimal(cell: string): boolean {
  return /^-?(0|[1-9]\d{0,14})(\.\d+)?$/.test(cell) && cell.replace(/\D/g, '').replace(/^0+|0+$/g, '').length <= 15;
}
