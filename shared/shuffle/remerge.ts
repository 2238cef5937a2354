import type { LocalExtent } from '../storage/storage.ts';
import { mergeSegments, sourcesOf } from './merge.ts';
import type { MergeOptions } from './rules.ts';
import { SegmentWriter } from './segment-writer.ts';

/** Merges segments of one partition into one, written at `fd`'s current position. Returns its length. */
export function mergeInto(fd: number, segments: LocalExtent[], options: MergeOptions): number {
  const writer = new SegmentWriter(fd, options);
  const length = mergeSegments(sourcesOf(segments), writer, options);
  writer.flush();
  return length;
}
