import { readFileSync } from 'node:fs';
import path from 'node:path';
import { DuckDBInstance } from '@duckdb/node-api';
import { tempFolder } from '../support/folders.ts';

/** The rows of a query, as JavaScript values. DuckDB is kept from fetching extensions. */
export async function query(sql) {
  const settings = { autoinstall_known_extensions: 'false', autoload_known_extensions: 'false', threads: '1' };
  const instance = await DuckDBInstance.create(':memory:', settings);
  const connection = await instance.connect();
  try {
    return (await connection.runAndReadAll(sql)).getRowObjectsJS();
  } finally {
    connection.closeSync();
    instance.closeSync();
  }
}

/** Runs `sql` with FILE standing for a file that holds `bytes`. */
export function queryFile(name, bytes, sql) {
  return query(sql.replaceAll('FILE', `'${path.join(tempFolder({ [name]: bytes }), name)}'`));
}

export async function duckdbParquet(select, options = 'COMPRESSION snappy') {
  const file = path.join(tempFolder(), 'made.parquet');
  await query(`COPY (${select}) TO '${file}' (FORMAT parquet, ${options})`);
  return readFileSync(file);
}
