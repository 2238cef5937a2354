import { InputError } from '../../errors.ts';
import type { FileReader } from '../../formats/reader.ts';
import type { Program } from '../../job/program.ts';
import type { StoredObject } from '../../storage/storage.ts';
import type { TaskHost, TaskOrder } from '../order.ts';
import { type PlacedBatch, readRecords } from './records.ts';

type Side = Record<string, unknown>;

// A process serves one run, so a program's side inputs are the same for all of its tasks.
const loaded = new WeakMap<Program, Side>();

export async function loadSideInputs(
  program: Program,
  order: TaskOrder,
  host: TaskHost,
  tick: () => void,
): Promise<Side> {
  const known = loaded.get(program);
  if (known) return known;
  const side: Side = {};
  for (const [name, { reader, build }] of Object.entries(program.sideInputs ?? {})) {
    const records: unknown[] = [];
    for await (const batch of readWhole(reader, order.sideFiles[name], host)) {
      for (const record of batch.records) records.push(record);
      tick();
    }
    side[name] = await build(records as never);
  }
  loaded.set(program, side);
  return side;
}

/** All the records of `files`. No bad one is skipped. */
export async function* readWhole(
  reader: FileReader<unknown>,
  files: StoredObject[],
  host: TaskHost,
): AsyncIterable<PlacedBatch> {
  const splits = files.map((file) => ({ ...file, start: 0, end: file.size }));
  for await (const batch of readRecords(reader, { splits }, [], host)) {
    if (batch instanceof InputError) throw batch;
    yield batch;
  }
}
