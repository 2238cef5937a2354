import { randomUUID } from 'node:crypto';
import path from 'node:path';
import { afterAll, beforeAll, onTestFinished, vi } from 'vitest';
import { startFaultyProxy } from '../emulators/faulty-proxy.ts';
import { startS3 } from '../emulators/s3.ts';
import { tempFolder } from '../support/folders.ts';

export const MEBIBYTE = 1024 * 1024;

/** Short pauses, and no hedging, so that the number of requests does not depend on the machine's speed. */
export const brisk = { firstDelay: 1, longestDelay: 5, earliestHedge: Infinity };

export function localFile(content) {
  return path.join(tempFolder({ file: content }), 'file');
}

export async function listed(storage, folder, options) {
  const objects = [];
  for await (const page of storage.list(folder, options)) objects.push(...page);
  return objects;
}

export async function namesIn(storage, folder, options) {
  return (await listed(storage, folder, options)).map(({ url }) => url.slice(folder.length + 1)).sort();
}

/** Starts S3 for the enclosing suite. The function returned gives a test a new bucket, behind a proxy of its own. */
export function useS3(options) {
  let s3;
  beforeAll(async () => {
    s3 = await startS3(options);
  });
  afterAll(() => s3.close());

  return async () => {
    const bucket = `bucket-${randomUUID()}`;
    await s3.createBucket(bucket);
    const proxy = await startFaultyProxy(s3.endpoint);
    vi.stubEnv('AWS_ENDPOINT_URL_S3', proxy.endpoint);
    onTestFinished(() => proxy.close());
    const root = `s3://${bucket}`;
    return { root, bucket, proxy, openUploads: () => s3.openUploads().filter((url) => url.startsWith(root)) };
  };
}
