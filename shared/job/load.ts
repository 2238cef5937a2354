import { pathToFileURL } from 'node:url';
import { Refusal } from '../errors.ts';
import * as api from './api.ts';
import { type Program, programOf } from './program.ts';

/** Runs a bundle's top level in this process, and gives its default export. */
export async function loadBundle(file: string): Promise<unknown> {
  Reflect.set(globalThis, Symbol.for('windrow.api'), api);
  const loaded: { default?: unknown } = await import(pathToFileURL(file).href);
  // A CommonJS file that was compiled from a module has its default one level down.
  return (loaded.default as { default?: unknown } | undefined)?.default ?? loaded.default;
}

export async function loadProgram(file: string): Promise<Program> {
  const program = programOf(await loadBundle(file));
  if (!program) throw new Refusal('The file has no job as its default export. Write: export default defineJob({ … })');
  return program;
}
