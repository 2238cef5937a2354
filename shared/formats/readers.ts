import { textReader } from './text/text-reader.ts';

/** The built-in readers. */
export const readers = {
  text: textReader,
};
