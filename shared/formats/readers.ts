import { fixedLengthReader } from './binary/fixed-length-reader.ts';
import { wholeFileReader } from './binary/whole-file-reader.ts';
import { csvReader } from './csv/csv-reader.ts';
import { jsonlReader } from './jsonl/jsonl-reader.ts';
import { keyValueReader } from './key-value/key-value-reader.ts';
import { parquetReader } from './parquet/parquet-reader.ts';
import { textReader } from './text/text-reader.ts';

/** The built-in readers. */
export const readers = {
  text: textReader,
  csv: csvReader,
  jsonl: jsonlReader,
  parquet: parquetReader,
  wholeFile: wholeFileReader,
  fixedLength: fixedLengthReader,
  keyValue: keyValueReader,
};
