import { accessSync, type BigIntStats, constants, type Dirent, readdirSync } from 'node:fs';
import { explainDiskError, isAbsent, isDraft, statOf, versionOf } from './disk-files.ts';
import { type ListOptions, ObjectMissing, type StoredObject } from './storage.ts';
import { joinUrl } from './urls.ts';

/** What Node puts in a name for bytes that are not UTF-8. Such a name cannot be opened again. */
const REPLACEMENT_CHARACTER = '\uFFFD';

/** Every regular file below `root`, through symbolic links. */
export function* filesBelow(root: string, { skip }: ListOptions): Generator<StoredObject> {
  const ancestors = new Set<string>();

  function* walk(folder: string, folderStats: BigIntStats, relativePrefix: string): Generator<StoredObject> {
    const identity = `${folderStats.dev}-${folderStats.ino}`;
    if (ancestors.has(identity)) return;
    ancestors.add(identity);
    for (const entry of entriesOf(folder)) {
      if (isDraft(entry.name)) continue;
      const url = joinUrl(folder, entry.name);
      const relativePath = relativePrefix + entry.name;
      const isLink = entry.isSymbolicLink();
      if (skip?.(relativePath, isLink ? leadsToFolder(url) : entry.isDirectory())) continue;
      const stats = statOf(url);
      if (stats?.isDirectory()) yield* walk(url, stats, `${relativePath}/`);
      else if (stats?.isFile()) yield { url, size: Number(stats.size), version: versionOf(stats), ...accessTo(url) };
      // Any other name that leads nowhere was removed a moment ago.
      else if (!stats && (isLink || entry.name.includes(REPLACEMENT_CHARACTER))) throw new ObjectMissing(url);
    }
    ancestors.delete(identity);
  }

  const rootStats = statOf(root);
  if (rootStats?.isDirectory()) yield* walk(root, rootStats, '');
}

function accessTo(file: string): Pick<StoredObject, 'forbidden'> {
  try {
    accessSync(file, constants.R_OK);
    return {};
  } catch (error) {
    return { forbidden: !isAbsent(error) };
  }
}

function entriesOf(folder: string): Dirent[] {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch (error) {
    if (isAbsent(error)) return [];
    throw explainDiskError(error, folder);
  }
}

function leadsToFolder(link: string): boolean {
  try {
    return statOf(link)?.isDirectory() ?? false;
  } catch {
    // A forbidden target matters only if the link is not skipped, and is reported then.
    return false;
  }
}
