/** Prints each line, counts it, and acts on `bad` and `wait`. A `wait` lasts until the file named by `gate` exists. */
export const NOISY_JOB = `
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { defineJob } from 'windrow';

export default defineJob({
  async map(line, emit, context) {
    console.log('saw ' + line);
    console.error('warned of ' + line);
    if (line.startsWith('bad')) throw new Error('cannot take ' + line);
    while (line === 'wait' && !existsSync(context.params.gate)) await sleep(10);
    context.counter(line).add();
    emit(line, 1);
  },
  combine: (a, b) => a + b,
});
`;

/** With one task for each file, in the order of their names. */
export const RUN = ['run', 'noisy.ts', '-i', 'in', '-o', 'out', '--split-size', '1MB', '--workers', '1', '--json'];
