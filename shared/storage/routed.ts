import type { Meter } from '../aws/meter.ts';
import { DiskStorage } from './disk.ts';
import type { Storage } from './storage.ts';

export function openStorage(_options: { meter?: Meter } = {}): Storage {
  return new DiskStorage();
}
