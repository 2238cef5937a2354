import { ByteWriter } from './byte-writer.ts';
import { varintAt, varintSize } from './bytes.ts';
import { snapshot, weigh } from './held-values.ts';
import { KeyTable } from './key-table.ts';
import { sortEntries } from './radix-sort.ts';
import type { SegmentWriter } from './segment-writer.ts';
import { slabBudget } from './slab.ts';
import type { SortBuffer, SortBufferOptions } from './sort-buffer.ts';

/** The heap grows to a multiple of what is alive in it before it is collected. */
const HEAP_FACTOR = 2;

/**
 * The sort buffer of a job with a `combine`: one accumulator for each key. While all of them are numbers they live in
 * the table itself. From the first that is not, they live in `held`, and the table gives their index.
 */
export class Combiner implements SortBuffer {
  private readonly options: SortBufferOptions;
  private readonly combine: (a: unknown, b: unknown) => unknown;
  private readonly budget: number;
  private readonly table: KeyTable;
  private readonly key = new ByteWriter();
  private held: unknown[] | undefined;
  /** The weight of `held` when it was last measured, plus that of every value since, as if `combine` kept them all. */
  private heldBytes = 0;

  constructor(options: SortBufferOptions, combine: (a: unknown, b: unknown) => unknown) {
    this.options = options;
    this.combine = combine;
    this.budget = slabBudget(options.memory);
    this.table = new KeyTable(this.budget);
  }

  add(key: unknown, value: unknown): void {
    const { table, combine } = this;
    this.key.position = 0;
    this.options.keys.write(this.key, key);
    const index = table.find(this.key);
    if (index < 0) this.insert(key, snapshot(value));
    else if (typeof value === 'number' && this.held === undefined) {
      const combined = combine(table.numbers[index], value);
      if (typeof combined === 'number') table.numbers[index] = combined;
      else this.hold()[table.numbers[index]] = combined;
    } else this.combineHeld(index, snapshot(value));
  }

  seal(): void {}

  drain(writer: SegmentWriter): number[] {
    const { table, held, options } = this;
    const { count, view } = table;
    const entries = table.takeEntries();
    const ends = sortEntries(view, entries, count, options.partitions, options.tick);
    const lengths = Array.from(ends, (end, partition) => {
      for (let at = partition === 0 ? 0 : ends[partition - 1]; at < end; at += 2) {
        const address = entries[at + 1];
        const length = varintAt(view, address);
        const start = address + varintSize(length);
        const number = table.numberAt(address);
        writer.addCombined(view, start, start + length, held ? held[number] : number);
      }
      return writer.endSegment();
    });
    this.held = undefined;
    this.heldBytes = 0;
    return lengths;
  }

  release(): void {
    this.table.release();
    this.held = undefined;
  }

  private insert(key: unknown, value: unknown): void {
    const { keys, partitioner, spill } = this.options;
    const partition = partitioner(this.key.view, 0, keys.groupLength, keys.groupOf(key));
    while (!this.table.makeRoom(this.key.position, this.budget - this.heldBytes)) {
      if (!this.reweigh()) spill();
    }
    if (typeof value === 'number' && this.held === undefined) this.table.insert(this.key, partition, value);
    else {
      this.table.insert(this.key, partition, this.hold().push(value) - 1);
      this.charge(HEAP_FACTOR * weigh(value));
    }
  }

  private combineHeld(index: number, value: unknown): void {
    const { combine } = this;
    const held = this.hold();
    const at = this.table.numbers[index];
    const weight = HEAP_FACTOR * weigh(value);
    held[at] = combine(held[at], value);
    this.charge(weight);
  }

  private hold(): unknown[] {
    this.held ??= this.table.replaceNumbersWithIndexes();
    return this.held;
  }

  private charge(bytes: number): void {
    this.heldBytes += bytes;
    if (this.heldBytes + this.table.size > this.budget && !this.reweigh()) this.options.spill();
  }

  /** Corrects `heldBytes`. True if that freed enough to go on with, which keeps the cost of weighing linear. */
  private reweigh(): boolean {
    const before = this.heldBytes;
    this.heldBytes = 0;
    for (const value of this.held ?? []) this.heldBytes += HEAP_FACTOR * weigh(value);
    this.options.tick();
    return before - this.heldBytes > this.budget / 4;
  }
}
