import type { InputError } from '../../errors.ts';
import type { Batch } from '../reader.ts';
import { type Block, blocksOf, CR, LF, type RecordEnds } from './blocks.ts';
import type { TextSource } from './text-source.ts';

export const lineEnds: RecordEnds = {
  first(bytes) {
    const lineFeed = bytes.indexOf(LF);
    const carriageReturn = (lineFeed < 0 ? bytes : bytes.subarray(0, lineFeed)).indexOf(CR);
    return (carriageReturn < 0 ? lineFeed : carriageReturn) + 1 || -1;
  },
  last(bytes) {
    const afterLineFeed = bytes.lastIndexOf(LF) + 1;
    return afterLineFeed + bytes.subarray(afterLineFeed).lastIndexOf(CR) + 1 || -1;
  },
};

/** The split's lines, without their line breaks. */
export async function* linesOf(source: TextSource): AsyncGenerator<Batch<string> | InputError> {
  for await (const block of blocksOf(source, source.textStart, lineEnds)) {
    for (const decoded of decodeBlock(source, block, lineEnds)) {
      if (decoded instanceof Error) {
        yield decoded;
        continue;
      }
      const records = decoded.text.split(decoded.text.includes('\r') ? /\r\n?|\n/ : '\n');
      if (records.at(-1) === '') records.pop();
      yield { records, offsetOf: lineOffsets(source, decoded) };
    }
  }
}

export interface DecodedBlock extends Block {
  readonly text: string;
}

/** A block as text. One that holds invalid bytes is taken apart, so that only the bad records are lost. */
export function* decodeBlock(source: TextSource, block: Block, ends: RecordEnds): Generator<DecodedBlock | InputError> {
  const { encoding, content } = source;
  const whole = encoding.decode(block.bytes);
  if (whole !== undefined) {
    yield { ...block, text: whole };
    return;
  }
  for (let at = 0; at < block.bytes.length; ) {
    const rest = block.bytes.subarray(at);
    const cut = ends.first(rest);
    const bytes = cut < 0 ? rest : rest.subarray(0, rest[cut - 1] === CR && rest[cut] === LF ? cut + 1 : cut);
    const offset = block.offset + at;
    const text = encoding.decode(bytes);
    yield text === undefined
      ? encoding.invalid(content.path, offset + encoding.validLength(bytes))
      : { bytes, offset, text };
    at += bytes.length;
  }
}

/** The offset of a block's nth line. Walks on from the last answer, so rising questions cost one pass in all. */
export function lineOffsets(source: TextSource, { bytes, offset }: Block): (line: number) => number {
  let line = 0;
  let at = 0;
  let width = 0;
  return (wanted) => {
    if (wanted < line) line = at = width = 0;
    const from = at;
    let next = at;
    for (; line < wanted; line++) {
      while (next < bytes.length && bytes[next] !== LF && bytes[next] !== CR) next++;
      next += bytes[next] === CR && bytes[next + 1] === LF ? 2 : 1;
    }
    at = Math.min(next, bytes.length);
    width += source.widthOf(bytes, from, at);
    return offset + width;
  };
}
