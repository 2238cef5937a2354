import type { Storage } from '../storage/storage.ts';
import { KB } from '../units.ts';
import type { Stream } from './worker.ts';

/** How much of the end of each stream is kept. */
const KEPT = 64 * KB;

export type Printed = Record<Stream, string>;

/** What user code printed during one invocation, kept for `windrow logs` and the status page. */
export class AttemptLog {
  readonly #storage: Storage;
  readonly #url: string;
  readonly #printed: Printed = { stdout: '', stderr: '' };
  #changed = false;

  constructor(storage: Storage, url: string) {
    this.#storage = storage;
    this.#url = url;
  }

  add(stream: Stream, text: string): void {
    const all = this.#printed[stream] + text;
    this.#printed[stream] = all.length > KEPT ? `…${all.slice(-KEPT)}` : all;
    this.#changed = true;
  }

  /** A log that cannot be stored is no reason to fail a task. */
  async save(): Promise<void> {
    if (!this.#changed) return;
    this.#changed = false;
    await this.#storage.write(this.#url, Buffer.from(JSON.stringify(this.#printed))).catch(() => {
      this.#changed = true;
    });
  }
}
