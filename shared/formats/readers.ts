import { fixedLengthReader } from './binary/fixed-length-reader.ts';
import { wholeFileReader } from './binary/whole-file-reader.ts';
import { csvReader } from './csv/csv-reader.ts';
import { jsonlReader } from './jsonl/jsonl-reader.ts';
import { textReader } from './text/text-reader.ts';

/** The built-in readers. */
export const readers = {
  text: textReader,
  csv: csvReader,
  jsonl: jsonlReader,
  wholeFile: wholeFileReader,
  fixedLength: fixedLengthReader,
};
