import { Refusal } from '../../errors.ts';
import type { Runner } from '../runner.ts';

export async function openStack(name: string): Promise<Runner> {
  throw new Refusal(`This build cannot reach the stack ${name}.`);
}
