import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';

export interface Measurement {
  seconds: number;
  /** Of the command and every process that it waited for. */
  cpuSeconds: number;
  /** The peak of all its processes together, and of the largest, in megabytes of resident memory. */
  memory: number;
  largestProcess: number;
  stdout: string;
}

const SAMPLE_EVERY = 50;
const TICKS_PER_SECOND = 100;

/** Runs a command from start to exit. It reads `/proc`, so it needs Linux. */
export async function measure([command, ...parameters]: string[], env: NodeJS.ProcessEnv = {}): Promise<Measurement> {
  const cpuBefore = cpuOfChildren();
  const startedAt = performance.now();
  const child = spawn(command, parameters, { env: { ...process.env, ...env }, stdio: ['ignore', 'pipe', 'pipe'] });
  let [memory, largestProcess] = [0, 0];
  const sampler = setInterval(() => {
    const sizes = family(child.pid ?? 0).map(memoryOf);
    memory = Math.max(
      memory,
      sizes.reduce((sum, { now }) => sum + now, 0),
    );
    largestProcess = Math.max(largestProcess, ...sizes.map(({ peak }) => peak));
  }, SAMPLE_EVERY);
  const [stdout, stderr, [code]] = await Promise.all([
    child.stdout.toArray(),
    child.stderr.toArray(),
    once(child, 'close'),
  ]);
  const seconds = (performance.now() - startedAt) / 1000;
  clearInterval(sampler);
  if (code !== 0) throw new Error(`${command} ${parameters.join(' ')} failed:\n${stderr.join('').slice(-2000)}`);
  return { seconds, cpuSeconds: cpuOfChildren() - cpuBefore, memory, largestProcess, stdout: stdout.join('') };
}

export function median(numbers: number[]): number {
  return numbers.toSorted((a, b) => a - b)[numbers.length >> 1];
}

function cpuOfChildren(): number {
  const [user, system] = readFileSync('/proc/self/stat', 'utf8').split(') ')[1].split(' ').slice(13, 15);
  return (Number(user) + Number(system)) / TICKS_PER_SECOND;
}

function family(pid: number): number[] {
  const children = unlessGone(() =>
    readdirSync(`/proc/${pid}/task`).flatMap((thread) =>
      readFileSync(`/proc/${pid}/task/${thread}/children`, 'utf8').split(' '),
    ),
  );
  return [pid, ...(children ?? []).filter(Boolean).map(Number).flatMap(family)];
}

function memoryOf(pid: number): { now: number; peak: number } {
  const status = unlessGone(() => readFileSync(`/proc/${pid}/status`, 'utf8')) ?? '';
  const megabytes = (field: string): number =>
    (Number(new RegExp(`${field}:\\s+(\\d+)`).exec(status)?.[1] ?? 0) * 1024) / 1e6;
  return { now: megabytes('VmRSS'), peak: megabytes('VmHWM') };
}

function unlessGone<Result>(read: () => Result): Result | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}
