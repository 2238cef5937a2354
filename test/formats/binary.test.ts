import { gzipSync } from 'node:zlib';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { readers } from '../../shared/formats/readers.ts';
import { memoryFile, read, readFile, recordsOf } from './support.ts';

const counting = (length) => Buffer.from(Array.from({ length }, (_, index) => index % 251));

test('fixed-length records come once at any split size, and a short last one is named', async () => {
  const upTo = (max, min = 1) => fc.integer({ min, max });
  const property = fc.asyncProperty(
    upTo(40),
    upTo(9, 0),
    upTo(9000, 9),
    upTo(300),
    fc.boolean(),
    async (recordSize, headerSize, size, splitSize, gzip) => {
      const bytes = counting(size);
      const reader = readers.fixedLength({ recordSize, headerSize });
      const { records, offsets, errors } = await read(reader, gzip ? gzipSync(bytes) : bytes, {
        splitSize,
        chunkSize: 777,
      });
      const end = size - ((size - headerSize) % recordSize);
      expect(Buffer.concat(records).equals(bytes.subarray(headerSize, end))).toBe(true);
      expect(offsets).toEqual(records.map((_, index) => headerSize + index * recordSize));
      expect(errors.map((error) => error.offset)).toEqual(end < size ? [end] : []);
    },
  );
  await fc.assert(property);
});

test('a whole file is one record, as bytes or as text', async () => {
  expect(await recordsOf(readers.wholeFile(), counting(999), { splitSize: 1, chunkSize: 10 })).toEqual([counting(999)]);
  expect(await recordsOf(readers.wholeFile(), '')).toEqual([Buffer.alloc(0)]);
  const asText = readers.wholeFile({ encoding: 'utf-8' });
  expect(await recordsOf(asText, gzipSync('\ufeffa\r\né'))).toEqual(['a\r\né']);
  await expect(recordsOf(asText, [97, 98, 255])).rejects.toMatchObject({ offset: 2 });
});

test('a whole file over the limit is refused without reading it all', async () => {
  const reader = readers.wholeFile({ maxRecordSize: 100 });
  expect(await recordsOf(reader, counting(100))).toHaveLength(1);
  const file = memoryFile(counting(100_000), { chunkSize: 50 });
  await expect(readFile(reader, file)).rejects.toThrow('maxRecordSize');
  expect(file.usage).toMatchObject({ bytes: 150, open: 0 });
});
