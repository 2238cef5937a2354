// A program that synth runs: it reads a job's bundle on stdin, loads it as a worker would, and prints its description.
import { mkdtempSync } from 'node:fs';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { messageOf } from '../shared/errors.ts';
import { hashOf } from '../shared/hash.ts';
import type { JobDescription, Params } from '../shared/job/description.ts';
import { LocalWorkers } from '../shared/run/local/workers.ts';
import type { Stream } from '../shared/task/worker.ts';

export interface DescribeQuestion {
  /** In base64. */
  code: string;
  params: Params;
  modules?: string;
  memory: number;
}

export type DescribeAnswer = { description: JobDescription } | { error: string };

const { code: encoded, params, modules, memory } = (await json(process.stdin)) as DescribeQuestion;
const code = Buffer.from(encoded, 'base64');
const workers = new LocalWorkers(mkdtempSync(path.join(tmpdir(), 'windrow-')), modules);
const print = (_stream: Stream, text: string): void => void process.stderr.write(text);
const { signal } = new AbortController();
const answer: DescribeAnswer = await workers
  .at(0)
  .describe('synth', { name: 'job', code, hash: hashOf(code) }, params, { memory, signal, print })
  .then(
    (description) => ({ description }),
    (error) => ({ error: messageOf(error) }),
  );
await workers.close();
process.stdout.write(JSON.stringify(answer));
