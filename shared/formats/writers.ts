import { tsvWriter } from './text/tsv-writer.ts';

/** The built-in writers. */
export const writers = {
  tsv: tsvWriter,
};
