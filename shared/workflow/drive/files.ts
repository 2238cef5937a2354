import { homedir } from 'node:os';
import pMap from 'p-map';
import { Refusal } from '../../errors.ts';
import { LOCK, SUCCESS } from '../../plan/output.ts';
import { resolveUrl } from '../../plan/request.ts';
import type { Storage } from '../../storage/storage.ts';
import { isS3, isWithin, joinUrl, parseS3, prefixOf } from '../../storage/urls.ts';
import type { FileAction } from '../questions.ts';
import type { Outcome } from '../steps.ts';
import { checkPlace } from './children.ts';
import type { Pass } from './platform.ts';

const AT_ONCE = 16;

/** Makes its paths absolute, and refuses what is not safe to begin. `isRetry` lets a move finish what it began. */
export async function checkFileAction(pass: Pass, action: FileAction, isRetry: boolean): Promise<FileAction> {
  const { storage } = pass.engine;
  const resolve = (location: string): string => {
    checkPlace(pass.plan, location);
    return resolveUrl(location).replace(/(?<=.)\/+$/, '');
  };
  if (action.do !== 'move') {
    const url = resolve(action.path);
    if (action.do === 'delete') await checkRemovable(pass, url);
    return { ...action, path: url };
  }
  const [from, to] = [resolve(action.from), resolve(action.to)];
  await checkRemovable(pass, from);
  if (isS3(from) !== isS3(to)) throw new Refusal(`${from} and ${to} must both be on disk, or both on S3.`);
  if (isWithin(from, to) || isWithin(to, from)) throw new Refusal(`${from} and ${to} overlap.`);
  if (!isRetry && !(await exists(storage, from))) throw new Refusal(`There is nothing at ${from} to move.`);
  if (!isRetry && (await exists(storage, to))) {
    throw new Refusal(`${to} is not empty, so nothing was moved. Delete it first.`);
  }
  return { do: 'move', from, to };
}

/** A path that was built from an empty param must not take everything with it. */
async function checkRemovable({ engine }: Pass, url: string): Promise<void> {
  const isTooMuch = isS3(url)
    ? parseS3(url).key === ''
    : [process.cwd(), homedir()].some((folder) => isWithin(folder, url));
  if (isTooMuch || isWithin(engine.home, url) || isWithin(url, engine.home)) {
    throw new Refusal(
      `A step will not remove ${url}: it is a whole bucket, or holds the working folder, a home folder or run state.`,
    );
  }
  if (await engine.storage.head(joinUrl(url, LOCK))) throw new Refusal(`A run is publishing to ${url}.`);
}

/** It can be cut off and called again. `undefined` if time ran out. */
export async function doFileAction(
  { engine: { storage }, until }: Pass,
  action: FileAction,
): Promise<Outcome | undefined> {
  if (action.do === 'exists') return { result: await exists(storage, action.path) };
  if (action.do === 'move') return (await move(storage, action, until)) ? { result: { path: action.to } } : undefined;
  // The manifest first, so that what is half gone never looks whole.
  await storage.remove([joinUrl(action.path, SUCCESS)]);
  if (!(await storage.removeFolder(action.path, until))) return undefined;
  if (await storage.head(action.path)) await storage.remove([action.path]);
  return { result: { path: action.path } };
}

async function move(storage: Storage, { from, to }: { from: string; to: string }, until: number): Promise<boolean> {
  const manifest = joinUrl(from, SUCCESS);
  const moveOne = (url: string): Promise<void> => storage.move(url, joinUrl(to, url.slice(prefixOf(from).length)));
  if (!isS3(from) || !(await holdsFiles(storage, from))) {
    // On disk a folder moves whole, links and all.
    if (await exists(storage, from)) await storage.move(from, to);
    return true;
  }
  for await (const page of storage.list(from)) {
    await pMap(
      page.map(({ url }) => url).filter((url) => url !== manifest),
      moveOne,
      { concurrency: AT_ONCE },
    );
    if (Date.now() > until) return false;
  }
  // Last, so that a trigger which waits for it finds the folder whole.
  if (await storage.head(manifest)) await moveOne(manifest);
  return true;
}

async function exists(storage: Storage, url: string): Promise<boolean> {
  return (await holdsFiles(storage, url)) || (await storage.head(url)) !== undefined;
}

async function holdsFiles(storage: Storage, folder: string): Promise<boolean> {
  for await (const page of storage.list(folder)) if (page.length > 0) return true;
  return false;
}
