import { InputError, messageOf } from '../../errors.ts';
import { BadRecord, BLANK, batchesOf, END } from '../input/batches.ts';
import { HEAD_SIZE } from '../input/content.ts';
import { checkOptions, flag } from '../options.ts';
import type { Batch, FileReader } from '../reader.ts';
import { linesOf } from '../text/lines.ts';
import { type TextOptions, type TextSource, textFormat, textRules } from '../text/text-source.ts';
import { parseExactJson } from './exact-json.ts';

export interface JsonlOptions extends TextOptions {
  /** Says that each line is an array, so a file that starts with `[{` is not one big JSON array. Default: false. */
  arrays?: boolean;
}

/** One JSON value per line. `Item` is taken on trust. An integer past 2^53 arrives as a bigint. */
export function jsonlReader<Item = unknown>(options: JsonlOptions = {}): FileReader<Item> {
  checkOptions('readers.jsonl()', options, { ...textRules, arrays: flag });
  const format = textFormat(options);

  async function* valuesOf(source: TextSource): AsyncGenerator<Batch<Item> | InputError> {
    const { content } = source;
    const head = await content.head(HEAD_SIZE);
    const problem = whyNotLines(head.toString('latin1', source.textStart).trimStart(), options);
    if (problem) throw new InputError(content.path, 0, problem);
    for await (const lines of linesOf(source)) {
      if (lines instanceof InputError) yield lines;
      else yield* batchesOf(content.path, lines.offsetOf, (index) => parseLine<Item>(lines.records.at(index)));
    }
  }

  return { splittable: format.splittable, read: (split) => format.open(split, valuesOf) };
}

function parseLine<Item>(line: string | undefined): Item | typeof BLANK | typeof END {
  if (line === undefined) return END;
  // Trimming also drops the BOM that each of several joined files may have brought along.
  const json = line.trim();
  if (json === '') return BLANK;
  try {
    return parseExactJson(json) as Item;
  } catch (error) {
    throw new BadRecord(`The line is not JSON: ${messageOf(error)}`);
  }
}

function whyNotLines(head: string, { arrays }: JsonlOptions): string | undefined {
  const advice = 'not JSON Lines, which has one value on each line. Convert it with';
  if (/^\[[ \t]*[\r\n]/.test(head)) return `The file is a pretty-printed JSON array, ${advice} jq -c '.[]'.`;
  if (/^\{[ \t]*[\r\n]/.test(head)) return `The file is pretty-printed JSON, ${advice} jq -c.`;
  if (arrays || !/^\[\s*\{/.test(head) || /^.*\][ \t]*[\r\n]\s*\[/.test(head)) return undefined;
  return `The file is one JSON array, ${advice} jq -c '.[]'. If each line is meant to be an array, give { arrays: true }.`;
}
