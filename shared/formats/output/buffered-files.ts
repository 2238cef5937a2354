import { KB, MB } from '../../units.ts';
import type { OutputFile, Part } from '../writer.ts';

/** What all the folders of one task may hold together. */
const BUDGET = 16 * MB;

/** Makes what is stored from a run of whole writes. */
export type Packer = (bytes: Buffer, isFirst: boolean) => Uint8Array;

export interface BufferedPart extends Part {
  close(): void;
}

/**
 * A part whose files gather about `blockSize` bytes at a time and store them through `pack`. No write is cut in
 * two. Every file is packed at least once, so that an empty one is still well formed.
 */
export function bufferedPart(part: Part, blockSize: number, pack: Packer): BufferedPart {
  const files = new Map<string | undefined, OutputFile & { flush(): void }>();
  let reserved = 0;
  const flushAll = (): void => {
    for (const file of files.values()) file.flush();
  };

  function open(target: OutputFile): OutputFile & { flush(): void } {
    const nothing = Buffer.alloc(0);
    let buffer = nothing;
    let used = 0;
    let isFirst = true;
    const flush = (): void => {
      if (used > 0 || isFirst) target.write(pack(buffer.subarray(0, used), isFirst));
      reserved -= buffer.length;
      buffer = nothing;
      used = 0;
      isFirst = false;
    };
    const write = (data: string | Uint8Array): void => {
      // Copied now: a short string can be a slice that keeps a whole block of input alive.
      const length = typeof data === 'string' ? Buffer.byteLength(data) : data.length;
      if (used + length > buffer.length) {
        const larger = Buffer.allocUnsafeSlow(Math.max(KB, used + length, 2 * buffer.length));
        buffer.copy(larger, 0, 0, used);
        reserved += larger.length - buffer.length;
        buffer = larger;
      }
      if (typeof data === 'string') buffer.write(data, used);
      else buffer.set(data, used);
      used += length;
      if (used >= blockSize) flush();
      else if (reserved > BUDGET) flushAll();
    };
    return { write, flush };
  }

  return {
    file(folder) {
      const file = files.get(folder) ?? open(part.file(folder));
      files.set(folder, file);
      return file;
    },
    close: flushAll,
  };
}
