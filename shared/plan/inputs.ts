import { Refusal } from '../errors.ts';
import { AccessDenied, type Storage, type StoredObject } from '../storage/storage.ts';
import { isWithin, joinUrl, prefixOf } from '../storage/urls.ts';
import { showCount } from '../units.ts';
import { isHidden, LOCK, SUCCESS } from './output.ts';

const MAX_FILES = 2_000_000;
const GLOB_CHARACTERS = /[*?[{]/;

/** The files that `patterns` name, each once, in the order of their names' UTF-8 bytes. */
export async function listInputs(storage: Storage, patterns: string[], output: string): Promise<StoredObject[]> {
  const byUrl = new Map<string, StoredObject>();
  for (const pattern of patterns) {
    for (const file of await listPattern(storage, pattern, output)) byUrl.set(file.url, file);
  }
  for (const file of byUrl.values()) {
    if (isWithin(file.url, output)) refuseOverlap(file.url, output);
    if (file.forbidden) throw new AccessDenied(file.url);
    if (file.archived) throw new Refusal(`${file.url} is archived, so it cannot be read. Restore it first.`);
  }
  return [...byUrl.values()]
    .map((file) => ({ file, name: Buffer.from(file.url).toString('latin1') }))
    .sort((a, b) => (a.name < b.name ? -1 : 1))
    .map(({ file }) => file);
}

/** A name that exists is taken as it stands, even if it has a glob's characters in it. */
async function listPattern(storage: Storage, pattern: string, output: string): Promise<StoredObject[]> {
  const file = pattern.endsWith('/') ? undefined : await findFile(storage, pattern);
  // On S3 one name can be both. Some tools mark a folder with an empty object of its name.
  if (file && file.size > 0) return [file];
  const folder = await listFolder(storage, pattern);
  if (folder.files.length > 0 || folder.isResult) {
    if (isWithin(output, pattern)) refuseOverlap(pattern, output);
    return folder.files;
  }
  // Asked again, so that if it was forbidden that is what is said.
  const empty = pattern.endsWith('/') || GLOB_CHARACTERS.test(pattern) ? file : await storage.head(pattern);
  if (empty) return [empty];
  const matches = GLOB_CHARACTERS.test(pattern) ? await listGlob(storage, pattern, output) : [];
  if (matches.length > 0) return matches;
  const note = folder.hasHidden ? ' Names that start with "_" or "." are passed over.' : '';
  throw new Refusal(`The input ${pattern} matches no file.${note}`);
}

/** The right to read `logs/` does not include asking whether there is an object `logs`. */
async function findFile(storage: Storage, url: string): Promise<StoredObject | undefined> {
  try {
    return await storage.head(url);
  } catch (error) {
    if (error instanceof AccessDenied) return undefined;
    throw error;
  }
}

async function listGlob(storage: Storage, pattern: string, output: string): Promise<StoredObject[]> {
  const { default: picomatch } = await import('picomatch');
  const base = pattern.slice(0, pattern.lastIndexOf('/', pattern.search(GLOB_CHARACTERS)) + 1);
  const glob = pattern.slice(base.length).replace(/\/$/, '');
  // A folder that matches brings all that is in it, as it would if the shell had expanded the glob.
  const matches = picomatch([glob, `${glob}/**`]);
  if (isWithin(output, base) && matches(joinUrl(output, 'part-00000').slice(base.length))) {
    refuseOverlap(pattern, output);
  }
  const levels = /\*\*|\{[^}]*\//.test(glob) ? [] : glob.split('/').map((level) => picomatch(level));
  const mayMatch = (folder: string): boolean => folder.split('/').every((name, depth) => levels[depth]?.(name) ?? true);
  return (await listFolder(storage, base, (name, isFolder) => (isFolder ? mayMatch(name) : matches(name)))).files;
}

interface Listing {
  files: StoredObject[];
  hasHidden: boolean;
  /** The output of a run, which is a valid input even if it has no parts. */
  isResult: boolean;
}

async function listFolder(
  storage: Storage,
  folder: string,
  wanted: (name: string, isFolder: boolean) => boolean = () => true,
): Promise<Listing> {
  const listing: Listing = { files: [], hasHidden: false, isResult: false };
  const locked: string[] = [];
  const skip = (name: string, isFolder: boolean): boolean => {
    if (!isHidden(name)) return !wanted(name, isFolder);
    if (`/${name}`.endsWith(`/${LOCK}`)) locked.push(prefixOf(folder) + name.slice(0, -LOCK.length));
    listing.isResult ||= name === SUCCESS;
    listing.hasHidden = true;
    return true;
  };
  for await (const page of storage.list(folder, { skip })) {
    for (const file of page) listing.files.push(file);
    if (listing.files.length > MAX_FILES) {
      throw new Refusal(`${folder} holds more than ${showCount(MAX_FILES, 'file')}. Run it a part at a time.`);
    }
  }
  const halfWritten = locked.find((prefix) => listing.files.some(({ url }) => url.startsWith(prefix)));
  if (halfWritten) throw new Refusal(`A run is publishing to ${halfWritten}, so what it holds now is a mixture.`);
  return listing;
}

function refuseOverlap(input: string, output: string): never {
  throw new Refusal(`The output ${output} overlaps the input ${input}. Choose a folder outside it.`);
}
