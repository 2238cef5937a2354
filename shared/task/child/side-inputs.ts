import { InputError } from '../../errors.ts';
import type { Program } from '../../job/program.ts';
import type { TaskHost, TaskOrder } from '../order.ts';
import { readRecords } from './records.ts';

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
    const splits = order.sideFiles[name].map((file) => ({ ...file, start: 0, end: file.size }));
    const records: unknown[] = [];
    for await (const batch of readRecords(reader, { splits }, [], host)) {
      if (batch instanceof InputError) throw batch;
      for (const record of batch.records) records.push(record);
      tick();
    }
    side[name] = await build(records as never);
  }
  loaded.set(program, side);
  return side;
}
