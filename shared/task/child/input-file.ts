import { closeSync, openSync, readSync } from 'node:fs';
import type { InputFile } from '../../formats/reader.ts';
import { type Extent, ObjectChanged, type StoredObject } from '../../storage/storage.ts';
import { KB, MB } from '../../units.ts';
import type { TaskHost } from '../order.ts';

const CHUNK = 64 * KB;
const FIRST_BLOCK = MB;
const LARGEST_BLOCK = 8 * MB;
const BLOCKS_AHEAD = 4;

type Block = ReturnType<TaskHost['fetch']>;

/** An input file, read through the supervisor: in place if it is on disk, else a downloaded block at a time. */
export class HostedFile implements InputFile {
  readonly path: string;
  readonly size: number;
  /** How far `stream` has got. */
  position = 0;
  readonly #version: string;
  readonly #host: TaskHost;
  readonly #readsAhead: boolean;
  #whole: Block | undefined;

  constructor({ url, size, version }: StoredObject, host: TaskHost, readsAhead = true) {
    this.path = url;
    this.size = size;
    this.#version = version;
    this.#host = host;
    this.#readsAhead = readsAhead;
  }

  /** Starts on a small file before it is needed. All reads of it are then served by that one request. */
  prefetch(): void {
    if (this.size > 0 && this.size <= FIRST_BLOCK) this.#whole ??= this.#request(0, this.size);
  }

  close(): void {
    if (this.#whole) this.#discard(this.#whole);
    this.#whole = undefined;
  }

  async read(start: number, end: number): Promise<Buffer> {
    const length = Math.min(end, this.size) - start;
    if (length <= 0) return Buffer.alloc(0);
    const block = this.#whole ?? this.#request(start, start + length);
    const { extent } = await block;
    const [bytes] = this.#chunks(extent.path, extent.start + (this.#whole ? start : 0), length, length);
    if (block !== this.#whole) this.#discard(block);
    return bytes;
  }

  async *stream(start: number, expectedEnd: number): AsyncIterable<Buffer> {
    this.position = start;
    if (this.#whole) {
      const { extent } = await this.#whole;
      for (const chunk of this.#chunks(extent.path, extent.start + start, this.size - start, CHUNK)) {
        this.position += chunk.length;
        yield chunk;
      }
      return;
    }
    const wanted = this.#readsAhead ? Math.min(expectedEnd, this.size) : start;
    const ahead: Block[] = [];
    let next = start;
    const requestNext = (): void => {
      // Blocks start small, so that work starts soon, and the last takes in the record that straddles the end.
      const length =
        next < wanted ? Math.min(Math.max(next - start, FIRST_BLOCK), wanted - next + CHUNK) : next - wanted + CHUNK;
      const end = Math.min(next + Math.min(length, LARGEST_BLOCK), this.size);
      ahead.push(this.#request(next, end));
      next = end;
    };
    try {
      while (ahead.length > 0 || next < this.size) {
        while (ahead.length === 0 || (ahead.length < BLOCKS_AHEAD && next < wanted)) requestNext();
        const { extent } = await ahead[0];
        for (const chunk of this.#chunks(extent.path, extent.start, extent.end - extent.start, CHUNK)) {
          this.position += chunk.length;
          yield chunk;
        }
        this.#discard(ahead[0]);
        ahead.shift();
      }
    } finally {
      for (const block of ahead) this.#discard(block);
    }
  }

  #request(start: number, end: number): Block {
    const extent: Extent = { url: this.path, version: this.#version, start, end };
    const block = this.#host.fetch(extent);
    // Its failure is met where it is awaited, or not at all if it turns out not to be needed.
    block.catch(() => {});
    return block;
  }

  #discard(block: Block): void {
    block.then(
      ({ id }) => this.#host.release(id),
      () => {},
    );
  }

  *#chunks(path: string, start: number, length: number, most: number): Generator<Buffer> {
    const descriptor = openSync(path, 'r');
    try {
      for (let done = 0; done < length; done += most) {
        const chunk = Buffer.allocUnsafe(Math.min(most, length - done));
        if (readSync(descriptor, chunk, 0, chunk.length, start + done) < chunk.length)
          throw new ObjectChanged(this.path);
        yield chunk;
      }
    } finally {
      closeSync(descriptor);
    }
  }
}
