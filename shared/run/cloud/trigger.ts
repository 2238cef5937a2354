import { readFileSync } from 'node:fs';
import path from 'node:path';
import { hashOf } from '../../hash.ts';
import { MAIN_INPUT } from '../../job/program.ts';
import { findRun } from '../../ledger/run-record.ts';
import { SUCCESS } from '../../plan/output.ts';
import type { RunRequest } from '../../plan/plan.ts';
import { buildRequest } from '../../plan/request.ts';
import type { Storage } from '../../storage/storage.ts';
import { joinUrl } from '../../storage/urls.ts';
import { fitOptions } from './capacity.ts';
import { log } from './log.ts';
import { BUNDLE_FILE, JOB_FILE, type TriggeredOptions, type TriggerSettings } from './settings.ts';
import { DeployedStack } from './stack.ts';

/** The part of S3's `Object Created` event that is used. */
export interface Upload {
  detail: { object: { key: string; etag?: string; sequencer?: string; 'version-id'?: string } };
}

/** What synth learned of a job. */
export interface DeployedJob {
  job: RunRequest['job'];
  options: TriggeredOptions;
}

/** An S3 key has 1,024 bytes, and the output's prefix, the run's id and a part's name need some. */
const LONGEST_MIRRORED_NAME = 512;

/** The handler of one job's trigger function. `folder` holds the job. What it throws ends in the dead-letter queue. */
export function triggerHandler(settings: TriggerSettings, folder: string): (event: Upload) => Promise<void> {
  const stack = new DeployedStack(settings);
  const { job, options }: DeployedJob = JSON.parse(readFileSync(path.join(folder, JOB_FILE), 'utf8'));
  const code = readFileSync(path.join(folder, BUNDLE_FILE));

  return async ({ detail: { object } }) => {
    const keys = readingsOf(object.key).filter((key) => fires(settings, key));
    if (keys.length === 0) return;
    // Every copy of an event gives the same id, and every upload another.
    const identity = [settings.bucket, object.key, object.sequencer, object.etag, object['version-id']];
    const runId = `${settings.id}-${hashOf(JSON.stringify([settings.output, identity])).slice(0, 16)}`;
    if (await findRun(stack.engine.ledger, runId)) return log('duplicate', { runId, key: object.key });

    const key = await findKey(stack.engine.storage, settings.bucket, keys, object.etag);
    const source = settings.on === 'folder' ? key.slice(0, -SUCCESS.length) : key;
    const input = { ...settings.inputs, [MAIN_INPUT]: `s3://${settings.bucket}/${source}` };
    const output = joinUrl(settings.output, ...mirror(source.slice(settings.prefix.length)), runId);
    const capacity = await stack.capacity();
    await stack.submit(buildRequest(runId, job, { ...fitOptions(options, capacity), input, output }, capacity), code);
    log('triggered', { runId, key, output });
  };
}

/** AWS does not say whether EventBridge encodes keys as S3's own notifications do, so both readings are tried. */
function readingsOf(key: string): string[] {
  try {
    return [...new Set([key, decodeURIComponent(key.replaceAll('+', ' '))])];
  } catch {
    return [key];
  }
}

/** Names that a run would pass over within a folder start no run either. */
function fires({ prefix, suffix, on }: TriggerSettings, key: string): boolean {
  if (!key.startsWith(prefix)) return false;
  const names = key.slice(prefix.length).split('/');
  if (on === 'folder' && names.pop() !== SUCCESS) return false;
  if (names.some((name) => /^[_.]/.test(name))) return false;
  return on === 'folder' || (key.endsWith(suffix) && !key.endsWith('/') && !key.endsWith('_$folder$'));
}

async function findKey(storage: Storage, bucket: string, keys: string[], etag?: string): Promise<string> {
  const objects = await Promise.all(keys.map((key) => storage.head(`s3://${bucket}/${key}`)));
  const same = objects.findIndex((object) => object && object.version.replaceAll('"', '') === etag);
  const key = keys[same] ?? keys[objects.findIndex(Boolean)];
  if (key === undefined) throw new Error(`s3://${bucket}/${keys[0]} was deleted before its run could start.`);
  return key;
}

/** The folders, below the job's output, that say which upload a result came from. */
function mirror(name: string): string[] {
  return Buffer.byteLength(name) > LONGEST_MIRRORED_NAME ? [] : name.split('/').filter(Boolean);
}
