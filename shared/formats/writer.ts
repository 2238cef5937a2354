/** One output file. Writes are buffered, and the bytes are copied before the call returns. */
export interface OutputFile {
  /** A string is written as UTF-8. */
  write(data: string | Uint8Array): void;
}

/** Where one task's rows go. */
export interface Part {
  /**
   * The task's file, `part-00003` plus the writer's extension, in `folder` of the output (default: the top).
   * It exists from the first call on, and each call with one folder gives the same file.
   */
  file(folder?: string): OutputFile;
}

export interface RowWriter<Key, Value> {
  // A method, so that a typed writer passes `defineJob`'s first check, made before `map` has given the types.
  /** `value` is `undefined` after `emit(key)`. Both may be mutated once this returns. Throw to refuse a row. */
  write(key: Key, value: Value): void;
  /**
   * A short cut for a writer whose row for two strings is `key<TAB>value<LF>`, or `key<LF>`. It may be given such
   * rows as UTF-8, in place of calls to `write`, where no field holds a tab, a line break or a backslash.
   */
  readonly writePlain?: (lines: Uint8Array) => void;
  readonly close?: () => void | Promise<void>;
}

/** Turns a task's output pairs into files. */
export interface Writer<Key = unknown, Value = unknown> {
  /** Such as `.tsv` or `.jsonl.gz`. */
  readonly extension: string;
  /** Says that it uses no folders, so that `--overwrite-folders` is refused before the run, and not at its end. */
  readonly isFlat?: boolean;
  /** Called once per attempt, even if it has no rows. */
  readonly open: (part: Part) => RowWriter<Key, Value> | Promise<RowWriter<Key, Value>>;
}
