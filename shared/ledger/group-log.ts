import { randomUUID } from 'node:crypto';
import {
  closeSync,
  constants,
  mkdirSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmdirSync,
  rmSync,
  writeFileSync,
  writeSync,
} from 'node:fs';
import path from 'node:path';
import { draftFor, hasCode, isAbsent, removeFile, statOf } from '../storage/disk-files.ts';
import type { Item } from './ledger.ts';

/** Counts only if the item stands at `version - 1` at that place in the log. */
interface Write extends Item {
  expiresAt: number;
  /** Lets the writer recognise its own entry. */
  token: string;
}

/** Deletes what had expired by then. If that leaves nothing the log is closed, and later entries do not count. */
interface Sweep {
  sweptAt: number;
}

interface Removal {
  removed: string;
}

type Entry = Write | Sweep | Removal;

interface Standing {
  version: number;
  expiresAt: number;
  /** Parsed anew for each reader, so that none can alter what the next one sees. */
  line: string;
}

const LOG_SUFFIX = '.jsonl';
const NEWLINE = 0x0a;

/**
 * One group's items, as an append-only file of JSON lines. The kernel puts appends in one order, and every
 * process replays that order by the same rules, so all agree on who won without any lock to leave behind.
 *
 * The log has a random name and is alone in the group's folder. A folder can be renamed into place only while no
 * log is there, and a closed log is deleted by its own name, so nobody ever deletes or replaces a live one.
 */
export class GroupLog {
  readonly #folder: string;
  readonly #items = new Map<string, Standing>();
  #file: string | undefined;
  #bytesReplayed = 0;
  #isClosed = false;

  constructor(folder: string) {
    this.#folder = folder;
  }

  get(name: string): Item | undefined {
    this.#catchUp();
    const standing = this.#items.get(name);
    return standing && itemOf(standing);
  }

  list(): Item[] {
    this.#catchUp();
    return Array.from(this.#items.values(), itemOf);
  }

  put(item: Item, expiresAt: number): boolean {
    const write: Write = { ...item, expiresAt, token: randomUUID() };
    for (;;) {
      this.#catchUp();
      if (!this.#follows(write)) return false;
      if (this.#isClosed) this.#delete();
      else if (this.#file === undefined) {
        if (this.#start(write)) return true;
      } else if (append(this.#file, write) && this.#catchUp().includes(write.token)) return true;
    }
  }

  remove(name: string): void {
    if (this.get(name) && this.#file !== undefined) append(this.#file, { removed: name });
  }

  removeExpired(now: number): void {
    this.#catchUp();
    const hasExpired = [...this.#items.values()].some((item) => item.expiresAt < now);
    if (this.#file !== undefined && hasExpired && append(this.#file, { sweptAt: now })) this.#catchUp();
    if (this.#isClosed || this.#file === undefined) this.#delete();
  }

  #follows({ name, version }: Write): boolean {
    return (this.#items.get(name)?.version ?? 0) === version - 1;
  }

  /** Replays what was appended since the last call, and returns the tokens of the writes that counted. */
  #catchUp(): string[] {
    for (;;) {
      this.#file ??= findLog(this.#folder);
      if (this.#file === undefined) return [];
      const bytes = readFrom(this.#file, this.#bytesReplayed);
      if (bytes) return this.#replay(bytes);
      this.#file = undefined;
      this.#bytesReplayed = 0;
      this.#isClosed = false;
      this.#items.clear();
    }
  }

  #replay(bytes: Buffer): string[] {
    // What follows the last newline may still be being written.
    const length = bytes.lastIndexOf(NEWLINE) + 1;
    this.#bytesReplayed += length;
    const tokens: string[] = [];
    for (const line of bytes.toString('utf8', 0, length).split('\n')) {
      const entry = parseEntry(line);
      if (!entry || this.#isClosed) continue;
      if ('sweptAt' in entry) this.#sweep(entry);
      else if ('removed' in entry) this.#items.delete(entry.removed);
      else if (this.#follows(entry)) {
        this.#items.set(entry.name, { version: entry.version, expiresAt: entry.expiresAt, line });
        tokens.push(entry.token);
      }
    }
    return tokens;
  }

  #sweep({ sweptAt }: Sweep): void {
    for (const [name, item] of this.#items) if (item.expiresAt < sweptAt) this.#items.delete(name);
    this.#isClosed = this.#items.size === 0;
  }

  /** False if another process started the group's log first. */
  #start(first: Write): boolean {
    const draft = draftFor(this.#folder);
    mkdirSync(draft, { recursive: true });
    try {
      writeFileSync(path.join(draft, randomUUID() + LOG_SUFFIX), encode(first));
      renameSync(draft, this.#folder);
      return true;
    } catch (error) {
      rmSync(draft, { recursive: true, force: true });
      if (findLog(this.#folder) === undefined) throw error;
      return false;
    }
  }

  #delete(): void {
    if (this.#file !== undefined) removeFile(this.#file);
    try {
      rmdirSync(this.#folder);
    } catch (error) {
      if (!isAbsent(error) && !hasCode(error, 'ENOTEMPTY', 'EEXIST')) throw error;
    }
  }
}

function itemOf({ line }: Standing): Item {
  const { name, version, value }: Write = JSON.parse(line);
  return { name, version, value };
}

/** The leading newline cuts this entry off from a torn one before it. */
function encode(entry: Entry): Buffer {
  return Buffer.from(`\n${JSON.stringify(entry)}\n`);
}

function parseEntry(line: string): Entry | undefined {
  if (line === '') return undefined;
  try {
    return JSON.parse(line);
  } catch {
    // Torn by a kill or a full disk, so its writer was never told that it counted.
    return undefined;
  }
}

function findLog(folder: string): string | undefined {
  const name = unlessAbsent(() => readdirSync(folder))?.find((name) => name.endsWith(LOG_SUFFIX));
  return name && path.join(folder, name);
}

/** `undefined` if the log is gone. */
function readFrom(file: string, start: number): Buffer | undefined {
  const stats = statOf(file);
  if (!stats) return undefined;
  const bytes = Buffer.allocUnsafe(Number(stats.size) - start);
  if (bytes.length === 0) return bytes;
  return withOpen(file, constants.O_RDONLY, (log) => bytes.subarray(0, readSync(log, bytes, 0, bytes.length, start)));
}

/** One system call, so that no other entry can land inside this one. False if the log is gone. */
function append(file: string, entry: Entry): boolean {
  const bytes = encode(entry);
  const written = withOpen(file, constants.O_WRONLY | constants.O_APPEND, (log) => writeSync(log, bytes));
  if (written !== undefined && written < bytes.length) throw new Error(`${file} could not grow. Is the disk full?`);
  return written !== undefined;
}

function withOpen<Result>(file: string, flags: number, use: (descriptor: number) => Result): Result | undefined {
  const descriptor = unlessAbsent(() => openSync(file, flags));
  if (descriptor === undefined) return undefined;
  try {
    return use(descriptor);
  } finally {
    closeSync(descriptor);
  }
}

function unlessAbsent<Result>(look: () => Result): Result | undefined {
  try {
    return look();
  } catch (error) {
    if (isAbsent(error)) return undefined;
    throw error;
  }
}
