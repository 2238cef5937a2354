// Publishing turns the winners' hidden uploads into the visible result. Once begun it only rolls forward: each
// step can be repeated, and the run's record says how many are done.

import path from 'node:path';
import pMap from 'p-map';
import type { Engine } from '../engine.ts';
import { Refusal } from '../errors.ts';
import { Failed } from '../failure.ts';
import { FORMAT } from '../format-version.ts';
import { hashOf } from '../hash.ts';
import { callOf } from '../job/description.ts';
import { moveRun, type RunRecord, readRun } from '../ledger/run-record.ts';
import {
  type FoundOutput,
  inspectOutput,
  LOCK,
  lockedOut,
  lockHolder,
  type Manifest,
  notOurs,
  SUCCESS,
} from '../plan/output.ts';
import { counts, type Plan, taskName } from '../plan/plan.ts';
import { planUrl } from '../plan/work-area.ts';
import { readChecked, readIfPresent, writeChecked } from '../storage/objects.ts';
import { ObjectMissing } from '../storage/storage.ts';
import { joinUrl } from '../storage/urls.ts';
import { readProducts, type TaskProducts } from '../task/deliver.ts';
import { readFromEach, winnersOf } from './prepare.ts';
import { totalsOf } from './totals.ts';

export const SKIPPED = '_skipped.jsonl';

const LEAST_FILES_PER_STEP = 1000;
/** Each step reads the whole list of files, so a longer list gets longer steps, up to what is quick enough for one. */
const USUAL_STEPS = 20;
const MOST_FILES_PER_STEP = 20_000;
const FILES_AT_ONCE = 48;

/** All that publishing will do, settled under the lock and before the old result is touched. */
interface Publication {
  files: TaskProducts['files'];
  skipped: string;
  stale: string[];
  manifest: Manifest;
}

/** Takes the output's lock, checks that the output is as planning found it, and records what is to be done. */
export async function lockOutput(engine: Engine, plan: Plan, run: RunRecord): Promise<RunRecord> {
  const { storage, ledger, home } = engine;
  const products = await collectProducts(engine, plan, run);
  // A workflow's function that wrote no file leaves no folder.
  if (callOf(plan.job.description) && products.files.length === 0 && !plan.replaces)
    return moveRun(ledger, run, { phase: 'unlock' });
  if (!(await storage.create(joinUrl(plan.output, LOCK), Buffer.from(plan.runId)))) {
    throw lockedOut(plan.output, (await lockHolder(storage, plan.output)) ?? 'another');
  }
  const found = await inspectOutput(storage, plan);
  if (found.hash !== plan.replaces) {
    throw new Refusal(`The result in ${plan.output} has changed since this run began, so it was left as it is.`);
  }
  await writeChecked(storage, planUrl(home, plan.runId, 'publication'), planPublication(plan, run, products, found));
  return moveRun(ledger, run, { phase: 'publish', published: 0 });
}

/** Does the next step. */
export async function publishStep(engine: Engine, plan: Plan, run: RunRecord): Promise<RunRecord> {
  const { storage, ledger, home } = engine;
  const { files, skipped, stale, manifest } = await readChecked<Publication>(
    storage,
    planUrl(home, plan.runId, 'publication'),
  );
  const urlOf = (name: string): string => joinUrl(plan.output, name);
  const perStep = Math.min(Math.max(Math.ceil(files.length / USUAL_STEPS), LEAST_FILES_PER_STEP), MOST_FILES_PER_STEP);
  const page = files.slice((run.published - 1) * perStep, run.published * perStep);

  const success = Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`);

  if (run.published === 0) {
    const found = await readIfPresent(storage, urlOf(SUCCESS));
    if (found && hashOf(found) === plan.replaces) {
      await storage.remove([urlOf(SUCCESS)]);
      // A second driver may have published everything meanwhile, and then it was the new one that was removed.
      const { published } = await readRun(ledger, run.runId);
      if ((published - 1) * perStep >= files.length) await storage.create(urlOf(SUCCESS), success);
    }
  } else if (page.length > 0) {
    const show = ({ name, upload }: (typeof files)[number]): Promise<void> =>
      upload ? storage.completeUpload(upload).catch(explainLoss) : storage.write(urlOf(name), Buffer.alloc(0));
    await pMap(page, show, { concurrency: FILES_AT_ONCE });
  } else {
    if (skipped !== '') await storage.write(urlOf(SKIPPED), Buffer.from(skipped));
    await storage.remove(stale.map(urlOf));
    await storage.pruneFolders([...new Set(stale.flatMap(foldersOf))].map(urlOf));
    await storage.write(urlOf(SUCCESS), success);
    return moveRun(ledger, run, { phase: 'unlock' });
  }
  return moveRun(ledger, run, { published: run.published + 1 });
}

/** Does nothing unless this run holds the lock. */
export async function unlockOutput({ storage }: Engine, { output, runId }: RunRecord): Promise<void> {
  if ((await lockHolder(storage, output)) === runId) await storage.remove([joinUrl(output, LOCK)]);
}

async function collectProducts(
  engine: Engine,
  plan: Plan,
  run: RunRecord,
): Promise<Pick<Publication, 'files' | 'skipped'>> {
  const stages = [...plan.stages.keys()].filter((stage) => counts(plan.stages[stage]));
  const all = await Promise.all(stages.map((stage) => winnersOf(engine, run, stage)));
  const winners = all.flat().filter(({ commit }) => commit.hasProducts);
  const products = await readFromEach(winners, (winner) => readProducts(engine, winner));
  const lines = products.flatMap(({ skipped }, index) => {
    const task = taskName(plan.stages[winners[index].stage], winners[index].task);
    return skipped.map((record) => `${JSON.stringify({ task, ...record })}\n`);
  });
  return { files: products.flatMap(({ files }) => files), skipped: lines.join('') };
}

function planPublication(
  plan: Plan,
  run: RunRecord,
  { files, skipped }: Pick<Publication, 'files' | 'skipped'>,
  found: FoundOutput,
): Publication {
  const written = files.map(({ name, bytes }) => ({ path: name, bytes }));
  if (skipped !== '') written.push({ path: SKIPPED, bytes: Buffer.byteLength(skipped) });
  const names = new Set(written.map((file) => file.path));
  const clash = found.foreign.find((name) => names.has(name));
  if (clash) throw notOurs(joinUrl(plan.output, clash));

  const replaced = new Set(['.', ...written.map((file) => path.posix.dirname(file.path))]);
  const isKept = (name: string): boolean =>
    plan.overwrite === 'folders' && !name.startsWith('_') && !replaced.has(path.posix.dirname(name));
  const old = found.manifest?.files ?? [];
  const listed = [...written, ...old.filter((file) => isKept(file.path))].sort((a, b) => (a.path < b.path ? -1 : 1));
  const { counters, stats } = totalsOf(run.stages);
  return {
    files,
    skipped,
    // Never a name that is being published: on S3 that delete could beat the upload.
    stale: old.map((file) => file.path).filter((name) => !names.has(name) && !isKept(name)),
    manifest: { format: FORMAT, runId: plan.runId, job: plan.job.name, files: listed, counters, stats },
  };
}

function foldersOf(name: string): string[] {
  const folder = path.posix.dirname(name);
  return folder === '.' ? [] : [folder, ...foldersOf(folder)];
}

function explainLoss(error: unknown): never {
  if (!(error instanceof ObjectMissing)) throw error;
  const message = `The data for ${error.url} was deleted before it was published. Empty the output and start a new run.`;
  throw new Failed({ kind: 'service', message });
}
