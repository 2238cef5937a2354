import { Refusal } from '../errors.ts';
import { checkFormat } from '../format-version.ts';
import { hashOf } from '../hash.ts';
import { readIfPresent } from '../storage/objects.ts';
import type { Storage } from '../storage/storage.ts';
import { joinUrl, prefixOf } from '../storage/urls.ts';
import type { RunRequest } from './plan.ts';

export const SUCCESS = '_SUCCESS';
export const SKIPPED = '_skipped.jsonl';
export const LOCK = '_LOCK';

/** What `_SUCCESS` holds. */
export interface Manifest {
  format: number;
  runId: string;
  job: string;
  /** Every file that belongs to the result, relative to the output. */
  files: { path: string; bytes: number }[];
  counters: Record<string, number>;
  stats: Record<string, number>;
}

export interface FoundOutput {
  manifest?: Manifest;
  /** Of `_SUCCESS`. */
  hash?: string;
  /** Files that no run wrote, relative to the output. */
  foreign: string[];
}

/** Looks at what the output holds, and refuses if the run may not write there. */
export async function inspectOutput(storage: Storage, request: RunRequest): Promise<FoundOutput> {
  const { output, overwrite, runId } = request;
  const names: string[] = [];
  for await (const page of storage.list(output)) {
    for (const { url } of page) names.push(url.slice(prefixOf(output).length));
    if (overwrite === 'none' && names.length > 1) break;
  }
  if (names.includes(LOCK)) {
    const holder = await lockHolder(storage, output);
    if (holder !== undefined && holder !== runId) throw lockedOut(output, holder);
  }
  const held = names.filter((name) => name !== LOCK);
  if (held.length === 0) return { foreign: [] };
  if (overwrite === 'none') {
    throw new Refusal(`The output ${output} is not empty. Choose another, or replace a result with --overwrite.`);
  }

  const success = await readIfPresent(storage, joinUrl(output, SUCCESS));
  const manifest = success && parseManifest(success, joinUrl(output, SUCCESS));
  const ours = new Set([SUCCESS, ...(manifest?.files.map(({ path }) => path) ?? [])]);
  const foreign = held.filter((name) => !ours.has(name));
  // It could be neither deleted nor left, where it would pass for a part of the new result.
  const impostor = foreign.find((name) => /^([^/]*=[^/]*\/)*part-\d/.test(name));
  if (impostor) throw notOurs(joinUrl(output, impostor));
  // They are in no folder, so replacing them would lose what no one asked to lose, and keeping them would count it twice.
  if (replacesFolders(request) && manifest?.files.some(({ path }) => /^[^_/][^/]*$/.test(path))) {
    throw new Refusal(`The result in ${output} is not laid out in folders. To replace all of it, use --overwrite.`);
  }
  return { manifest, hash: success && hashOf(success), foreign };
}

export async function lockHolder(storage: Storage, output: string): Promise<string | undefined> {
  return (await readIfPresent(storage, joinUrl(output, LOCK)))?.toString();
}

export function lockedOut(output: string, holder: string): Refusal {
  return new Refusal(
    `Run ${holder} is publishing to ${output}. If it has stopped, finish it: windrow resume ${holder}`,
  );
}

/** Whether the run is to replace some folders of a result that is all in folders. */
export function replacesFolders({ overwrite, job }: RunRequest): boolean {
  return overwrite === 'folders' && !job.description.isFlat;
}

export function needsFolders(): Refusal {
  return new Refusal(
    '--overwrite-folders needs a writer with the folders option. To replace everything, use --overwrite.',
  );
}

export function notOurs(url: string): Refusal {
  return new Refusal(`No Windrow run wrote ${url}, so it will not be replaced. Remove it, or choose another output.`);
}

/** Whether any name along `path` starts with `_` or `.`. Within a folder or glob, a run passes over these. */
export function isHidden(path: string): boolean {
  return /(^|\/)[_.]/.test(path);
}

/** Whether `path` names something below the output, so that writing or deleting it can reach nothing else. */
export function staysInside(path: string): boolean {
  return !path.includes('\0') && path.split(/[/\\]/).every((name) => name !== '' && name !== '.' && name !== '..');
}

function parseManifest(bytes: Buffer, url: string): Manifest {
  let manifest: Manifest;
  try {
    manifest = JSON.parse(bytes.toString());
    if (typeof manifest.format !== 'number' || !manifest.files.every(({ path }) => staysInside(path))) {
      throw notOurs(url);
    }
  } catch {
    throw notOurs(url);
  }
  return checkFormat(manifest, url);
}
