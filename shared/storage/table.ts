// A list of JSON rows in one object, from which a task reads only its own, in two requests.
//
//   | offset of row 0 | … | offset of row n-1 | offset of the end | row 0 | … | row n-1 |
//     6 bytes each, big-endian                                      each with its checksum
import { decodeChecked, encodeChecked } from './objects.ts';
import { ObjectMissing, type Storage } from './storage.ts';

const OFFSET_BYTES = 6;

export function writeTable(storage: Storage, url: string, rows: Iterable<unknown>): Promise<void> {
  const encoded = Array.from(rows, encodeChecked);
  const offsets = Buffer.alloc((encoded.length + 1) * OFFSET_BYTES);
  let offset = offsets.length;
  for (let row = 0; row <= encoded.length; row++) {
    offsets.writeUIntBE(offset, row * OFFSET_BYTES, OFFSET_BYTES);
    offset += encoded[row]?.length ?? 0;
  }
  return storage.write(url, Buffer.concat([offsets, ...encoded]));
}

/** Rows `from` up to `to`. */
export async function readRows<Row>(storage: Storage, url: string, from: number, to: number): Promise<Row[]> {
  const table = await storage.read(url, { start: from * OFFSET_BYTES, end: (to + 1) * OFFSET_BYTES });
  const offsets = Array.from({ length: to - from + 1 }, (_, row) => table.readUIntBE(row * OFFSET_BYTES, OFFSET_BYTES));
  const [start, end] = [offsets[0], offsets[to - from]];
  if (end < start || end - start > 2 ** 30) throw new ObjectMissing(url);
  const bytes = await storage.read(url, { start, end });
  return offsets.slice(1).map((next, row) => decodeChecked(bytes.subarray(offsets[row] - start, next - start), url));
}

export async function readRow<Row>(storage: Storage, url: string, row: number): Promise<Row> {
  return (await readRows<Row>(storage, url, row, row + 1))[0];
}
