import { closeSync, openSync, readSync, rmSync, writeSync } from 'node:fs';
import path from 'node:path';

export function writeAll(fd: number, bytes: Uint8Array, length: number): void {
  for (let done = 0; done < length; ) done += writeSync(fd, bytes, done, length - done);
}

/** Fills the first `length` of `bytes`. False if the file ends too soon. */
export function readAll(fd: number, bytes: Uint8Array, length: number, position: number): boolean {
  for (let done = 0; done < length; ) {
    const read = readSync(fd, bytes, done, length - done, position + done);
    if (read === 0) return false;
    done += read;
  }
  return true;
}

/** A new file, open for appending and reading. */
export class ScratchFile {
  readonly path: string;
  readonly fd: number;

  constructor(folder: string, purpose: string) {
    this.path = path.join(folder, `${purpose}-${process.pid}-${process.hrtime.bigint().toString(36)}-${created++}`);
    this.fd = openSync(this.path, 'wx+');
  }

  remove(): void {
    closeSync(this.fd);
    rmSync(this.path, { force: true });
  }
}

let created = 0;
