import { appendFileSync, createReadStream, createWriteStream, writeFileSync } from 'node:fs';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import type { Engine } from '../engine.ts';
import type { Commit } from '../ledger/task-record.ts';
import type { Plan, ShuffleLayout } from '../plan/plan.ts';
import { type AttemptRef, attemptUrl } from '../plan/work-area.ts';
import { encodeChecked, readChecked, writeChecked } from '../storage/objects.ts';
import type { ByteRange, FilledUpload, Upload } from '../storage/storage.ts';
import { joinUrl } from '../storage/urls.ts';
import type { LocalFile, TaskOutput } from './order.ts';
import { blaming, shuffleUrl } from './shuffle-objects.ts';

/** Ends the name of the object in which an attempt lists the uploads that it has opened, for clean-up to abort. */
export const UPLOADS = 'uploads';

const FILES_AT_ONCE = 4;

/** What an attempt made beside segments. Too large for the ledger, so it is stored, and the commit points to it. */
export interface TaskProducts extends Pick<TaskOutput, 'note' | 'skipped'> {
  /** Empty files have no upload: publishing writes them. */
  files: { name: string; bytes: number; upload?: FilledUpload }[];
}

export function readProducts({ storage, home }: Engine, maker: AttemptRef): Promise<TaskProducts> {
  return blaming(maker, () => readChecked<TaskProducts>(storage, attemptUrl(home, maker, 'products')));
}

export function journalUrl(home: string, ref: AttemptRef, leg: number): string {
  return attemptUrl(home, ref, `journal.${leg}`);
}

/** Stores one attempt's output where only that attempt writes, and can take it all back. */
export class Delivery {
  readonly #engine: Engine;
  readonly #ref: AttemptRef;
  readonly #signal: AbortSignal;
  readonly #urls: string[] = [];
  readonly #uploads: Upload[] = [];

  constructor(engine: Engine, ref: AttemptRef, signal: AbortSignal) {
    this.#engine = engine;
    this.#ref = ref;
    this.#signal = signal;
  }

  async deliver(plan: Plan, output: TaskOutput): Promise<Omit<Commit, 'attempt' | 'generation'>> {
    const { shuffle, files, note, skipped, counters, stats, result } = output;
    const target = plan.stages[this.#ref.stage].output;
    const index = shuffle && target.to === 'shuffle' ? await this.#storeShuffle(shuffle, target.layout) : undefined;
    const hasProducts = files.length > 0 || skipped.length > 0 || note !== undefined;
    if (hasProducts) {
      await this.#write('products', {
        files: await this.#upload(plan.output, files),
        note,
        skipped,
      } satisfies TaskProducts);
    }
    return { counters, stats, index, hasProducts, result };
  }

  storeJournal(file: string, leg: number): Promise<void> {
    return this.#store(file, journalUrl(this.#engine.home, this.#ref, leg));
  }

  /** Only for an attempt that is known not to have won. */
  async withdraw(): Promise<void> {
    const { storage } = this.#engine;
    await each(this.#uploads, (upload) => storage.abortUpload(upload));
    await storage.remove(this.#urls);
    await storage.pruneFolders([...new Set(this.#urls.map((url) => path.dirname(url)))]);
  }

  async #storeShuffle(
    { path: file, lengths }: { path: string; lengths: number[] },
    layout: ShuffleLayout,
  ): Promise<ByteRange> {
    const { home } = this.#engine;
    const index = encodeChecked(lengths);
    let end = 0;
    const segments = lengths.map((length, partition) => {
      end += length;
      return { partition, start: end - length, end };
    });
    if (layout === 'packed') appendFileSync(file, index);
    else {
      await each(segments, async ({ partition, start, end }) => {
        if (start === end) return;
        const own = `${file}.${partition}`;
        await pipeline(createReadStream(file, { start, end: end - 1 }), createWriteStream(own));
        await this.#store(own, shuffleUrl(home, this.#ref, partition));
      });
      writeFileSync(file, index);
    }
    await this.#store(file, shuffleUrl(home, this.#ref));
    const start = layout === 'packed' ? end : 0;
    return { start, end: start + index.length };
  }

  async #upload(output: string, files: LocalFile[]): Promise<TaskProducts['files']> {
    const { storage, home } = this.#engine;
    const { runId, stage, task, attempt } = this.#ref;
    const owner = `${runId}/${stage}-${task}.${attempt}`;
    const uploads = await each(files, async ({ name, bytes }, number) => {
      if (bytes === 0) return undefined;
      const upload = await storage.beginUpload(
        joinUrl(output, name),
        owner,
        attemptUrl(home, this.#ref, `file.${number}`),
      );
      this.#uploads.push(upload);
      return upload;
    });
    if (this.#uploads.length > 0) await this.#write(UPLOADS, this.#uploads);
    return each(files, async ({ name, bytes, path: file }, number) => {
      const upload = uploads[number];
      return { name, bytes, upload: upload && (await storage.fillUpload(upload, file, this.#signal)) };
    });
  }

  #store(file: string, url: string): Promise<void> {
    this.#urls.push(url);
    return this.#engine.storage.store(file, url, this.#signal);
  }

  #write(name: string, value: unknown): Promise<void> {
    this.#signal.throwIfAborted();
    const url = attemptUrl(this.#engine.home, this.#ref, name);
    this.#urls.push(url);
    return writeChecked(this.#engine.storage, url, value);
  }
}

/** Waits for all even if one fails, so that nothing is still being written when the output is withdrawn. */
async function each<Item, Result>(
  items: Item[],
  action: (item: Item, index: number) => Promise<Result>,
): Promise<Result[]> {
  const inTurn = pLimit(FILES_AT_ONCE);
  const started = items.map((item, index) => inTurn(action, item, index));
  await Promise.allSettled(started);
  return Promise.all(started);
}
