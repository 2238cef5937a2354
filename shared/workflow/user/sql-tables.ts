// Turns the files of a named input into a DuckDB view.
import type { DuckDBConnection } from '@duckdb/node-api';
import { Refusal } from '../../errors.ts';
import { foldersOf } from '../../formats/output/folders.ts';
import type { Tools } from '../../job/program.ts';
import { linkParquet } from './sql-parquet.ts';
import { FILE_NUMBER, loadCells, loadJson } from './sql-rows.ts';
import { identifier, sqlLiteral } from './sql-text.ts';
import { type Column, columnsOf, ExactType, NO_TYPE } from './sql-types.ts';

type Loader = (connection: DuckDBConnection, table: string, tools: Tools) => Promise<string | undefined>;

const LOADERS: Record<string, Loader> = {
  parquet: linkParquet,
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
    const value =
      namesake && namesake.type !== NO_TYPE
        ? `coalesce(${identifier(namesake.name)}, try_cast(${text} AS ${namesake.type}))`
        : `${text}::${exact.name}`;
    selected.set(folder.toLowerCase(), `${value} AS ${identifier(namesake?.name ?? folder)}`);
  }
  return [...selected.values()];
}
