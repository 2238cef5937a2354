// Turns the files of a named input into a DuckDB view.
import { mkdirSync, statSync, symlinkSync } from 'node:fs';
import path from 'node:path';
import type { DuckDBConnection } from '@duckdb/node-api';
import { Refusal } from '../../errors.ts';
import { foldersOf } from '../../formats/output/folders.ts';
import type { Tools } from '../../job/program.ts';
import { FILE_NUMBER, loadCells, loadJson } from './sql-rows.ts';
import { identifier, quoted, sqlLiteral } from './sql-text.ts';
import { ExactType } from './sql-types.ts';

type Loader = (connection: DuckDBConnection, table: string, tools: Tools) => Promise<string | undefined>;

const LOADERS: Record<string, Loader> = {
  parquet: (_connection, table, tools) => linkParquet(table, tools),
  jsonl: loadJson,
  csv: (connection, table, tools) => loadCells(connection, table, tools, false),
  tsv: (connection, table, tools) => loadCells(connection, table, tools, true),
};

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
  const rows = await LOADERS[format](connection, table, tools);
  if (!rows) {
    const advice = 'Write it as Parquet, or skip the step with "when".';
    throw new Refusal(`The table "${table}" has no rows to take its columns from. ${advice}`);
  }
  const own = (await columnsOf(connection, rows)).filter(({ name }) => name !== FILE_NUMBER);
  await connection.run(`CREATE VIEW ${identifier(table)} AS SELECT ${withFolders(own, urls)} FROM (${rows})`);
}

export interface Column {
  name: string;
  type: string;
}

export async function columnsOf(connection: DuckDBConnection, query: string): Promise<Column[]> {
  const described = await connection.runAndReadAll(`DESCRIBE ${query}`);
  return described.getRows().map(([name, type]) => ({ name: String(name), type: String(type) }));
}

/** The rows' own columns, then one for each folder such as `dt=…`. A folder only fills the gaps in its namesake. */
function withFolders(own: Column[], urls: string[]): string[] {
  const selected = new Map(own.map(({ name }) => [name.toLowerCase(), identifier(name)]));
  const folders = urls.map((url) => new Map(Object.entries(foldersOf(url))));
  for (const folder of new Set(folders.flatMap((levels) => [...levels.keys()]))) {
    const values = folders.map((levels) => levels.get(folder) ?? null);
    const text = `([${values.map(sqlLiteral)}]::VARCHAR[])[${FILE_NUMBER} + 1]`;
    const exact = ExactType.ofCells();
    for (const value of values) if (value !== null) exact.add(value);
    const namesake = own.find(({ name }) => name.toLowerCase() === folder.toLowerCase());
    const value = namesake
      ? `coalesce(${identifier(namesake.name)}, try_cast(${text} AS ${namesake.type}))`
      : `${text}::${exact.name}`;
    selected.set(folder.toLowerCase(), `${value} AS ${identifier(namesake?.name ?? folder)}`);
  }
  return [...selected.values()];
}

/** Through links that are named by number, so that no name is taken for a glob. */
async function linkParquet(table: string, tools: Tools): Promise<string | undefined> {
  const folder = path.join(tools.scratch, 'tables', table);
  mkdirSync(folder, { recursive: true });
  const links = (await tools.localize(table)).flatMap((file, number) => {
    if (statSync(file.path).size === 0) return [];
    const link = path.join(folder, `${number}.parquet`);
    symlinkSync(file.path, link);
    return quoted(link);
  });
  if (links.length === 0) return undefined;
  const files = `read_parquet([${links}], union_by_name = true, hive_partitioning = false, filename = '${FILE_NUMBER}')`;
  return `SELECT * REPLACE (parse_filename(${FILE_NUMBER}, true)::INTEGER AS ${FILE_NUMBER}) FROM ${files}`;
}
