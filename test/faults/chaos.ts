// Drives a run as a stack would, with nothing ever cancelled, while a seeded hand breaks every call that it makes.
import { readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import fc from 'fast-check';
import { advanceRun } from '../../shared/run/advance.ts';
import { resumeRun, stopRun } from '../../shared/run/lifecycle.ts';
import { watchStage } from '../../shared/run/watch.ts';
import { runAttempt } from '../../shared/task/attempt.ts';
import { gate, intercepted } from './support.ts';

export const CHAOS_TIMING = { heartbeat: 15, silence: 120, poll: 4, backoff: 1, lag: 30, idle: 150, longestWait: 20 };

const FAULTS = ['error', 'lost response', 'duplicate', 'delay', 'kill before', 'kill after', 'freeze', 'damage'];
const NEVER = new Promise(() => {});

export function seededRandom(seed) {
  const draws = fc.sample(fc.noBias(fc.nat(2 ** 30 - 1)), { seed, numRuns: 4096 });
  let at = 0;
  return () => draws[at++ % draws.length] / 2 ** 30;
}

/** Gives how many faults of each kind it injected. `afterWrite` runs after every call that changes storage. */
export async function driveThroughChaos(engine, run, random, afterWrite) {
  const rate = 0.01 + random() * 0.08;
  const injected = {};
  const thaw = gate();
  const invocations = new Set();
  // Faults run out, so that every run can end. Workers are spared once their output is due to be cleaned up:
  // what a dead one writes after that is for the lifecycle rules.
  let budget = 25;
  let isCleaning = false;

  function invoke(role, action) {
    const death = gate();
    let held;
    const around = async (name, args, call) => {
      await held;
      const isNearCommit = name === 'ledger.put' || String(args[0]?.url ?? args[0]).includes('/out/');
      const strikes = budget > 0 && !(isCleaning && role !== 'control') && random() < rate * (isNearCommit ? 3 : 1);
      const fault = strikes ? FAULTS[Math.floor(random() * FAULTS.length)] : undefined;
      if (fault === 'damage' ? damage(name, args, random) : fault && (role !== 'twin' || fault === 'delay')) {
        budget--;
        injected[fault] = (injected[fault] ?? 0) + 1;
      }
      const die = () => {
        held = NEVER;
        death.open('killed');
        return NEVER;
      };
      if (fault === 'delay') await sleep(random() * 40);
      const acting = role === 'twin' ? undefined : fault;
      if (acting === 'error') throw new Error(`${name} failed`);
      if (acting === 'kill before') await die();
      if (acting === 'freeze') {
        held = role === 'worker' && random() < 0.5 ? thaw.opened : sleep(random() * 300);
        await held;
      }
      if (acting === 'duplicate' && name !== 'storage.fetch') await call();
      const result = await call();
      if (name === 'ledger.put' && ['unlock', 'clean'].includes(args[2].phase)) isCleaning = true;
      if (/write|create|remove|complete/.test(name)) afterWrite();
      if (acting === 'kill after') await die();
      if (acting !== 'lost response') return result;
      if (name === 'ledger.put' && random() < 0.7) return false;
      throw new Error(`The response to ${name} was lost`);
    };
    const invocation = Promise.race([action(intercepted(engine, around)).catch(() => 'threw'), death.opened]);
    invocations.add(invocation);
    return invocation;
  }

  const attempt = (call) => invoke('worker', (faulty) => runAttempt(faulty, run.newWorker(), call));

  async function runRound({ round, tasks, workers }) {
    let isOver = false;
    const next = tasks.values();
    const lane = async () => {
      for (const task of next) {
        const call = { ...round, task };
        if (random() < rate) attempt(call);
        while (!isOver && (await attempt(call)) !== 'done') await sleep(5);
        if (random() < rate) invocations.add(thaw.opened.then(() => attempt({ ...call, backup: random() < 0.5 })));
        if (isOver || (budget > 0 && random() < rate / 4)) return;
      }
    };
    for (let count = 0; count < workers; count++) invocations.add(lane());
    const launch = async (call) => void attempt(call);
    const watch = () => invoke('control', (faulty) => watchStage(faulty, round, { launch, until: Date.now() + 50 }));
    while (!['done', 'abandon'].includes(await watch()));
    isOver = true;
  }

  for (let record = await run.record(); record.phase !== 'over'; record = await run.record()) {
    const advance = (role) => invoke(role, (faulty) => advanceRun(faulty, record));
    const twin = random() < rate * 2 && advance('twin');
    let step = await advance('control');
    while (typeof step === 'string') step = await advance('control');
    await twin;
    if (step.next === 'round') await runRound(step);
    if (budget > 0 && random() < rate) await stopRun(engine, record);
    const stopped = await run.record();
    if (stopped.status !== 'failed' && stopped.status !== 'suspended') continue;
    if (stopped.epoch > 30) throw new Error(`The run keeps failing: ${stopped.failure?.message}`);
    await resumeRun(engine, stopped, { pid: stopped.epoch });
    injected.resume = (injected.resume ?? 0) + 1;
  }
  thaw.open();
  for (const invocation of invocations) await invocation;
  return injected;
}

function damage(name, [target], random) {
  const url = target?.url ?? target;
  if (!/fetch|read/.test(name) || !/\.(shuffle[.\d]*|segments|boundaries|products)$/.test(url)) return false;
  if (!statSync(url, { throwIfNoEntry: false })) return false;
  const bytes = readFileSync(url);
  bytes[Math.floor(random() * bytes.length)] ^= 0x10;
  if (random() < 0.5) rmSync(url);
  else writeFileSync(url, bytes);
  return true;
}
