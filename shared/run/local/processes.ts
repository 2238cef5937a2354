import { readFileSync } from 'node:fs';
import type { Driver } from '../../ledger/run-record.ts';

export function thisProcess(): Driver {
  return { pid: process.pid, born: statusOf(process.pid)?.born };
}

export function isAlive(driver: Driver): boolean {
  if (!('pid' in driver)) return true;
  // A process that was killed keeps its id until it is reaped, and the id may then go to another.
  const status = statusOf(driver.pid);
  if (status) return status.state !== 'Z' && status.born === (driver.born ?? status.born);
  try {
    return process.kill(driver.pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** `undefined` if there is no such process, or no `/proc`. */
function statusOf(pid: number): { state: string; born: string } | undefined {
  try {
    const text = readFileSync(`/proc/${pid}/stat`, 'utf8');
    const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
    return { state: fields[0], born: fields[19] };
  } catch {
    return undefined;
  }
}
