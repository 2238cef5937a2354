import type { Engine } from '../engine.ts';
import { messageOf, Refusal } from '../errors.ts';
import { clip } from '../failure.ts';
import { readOutcome, readSteps, settleOutcome } from '../ledger/step-record.ts';
import { callbackToken } from './drive/ask.ts';
import { asResult } from './questions.ts';
import type { Outcome } from './steps.ts';

/** Ends the try of an external step that `token` was given to. False if it had ended already, which changes nothing. */
export async function settleCallback({ ledger }: Engine, token: string, given: Outcome<unknown>): Promise<boolean> {
  const [runId, name] = token.split(':');
  const step = (await readSteps(ledger, runId)).get(name);
  if (!step) throw new Refusal('No step has that token. If its workflow runs on a stack, add --stack NAME.');
  const isOpen = callbackToken(runId, step) === token && step.state === 'running';
  if (!isOpen || (await readOutcome(ledger, runId, step))) return false;
  const outcome = checked(given);
  return JSON.stringify(await settleOutcome(ledger, runId, step, outcome)) === JSON.stringify(outcome);
}

function checked(outcome: Outcome<unknown>): Outcome {
  try {
    return 'error' in outcome
      ? { error: clip(String(outcome.error), 4000) }
      : { result: asResult(outcome.result, 'The result') };
  } catch (cause) {
    throw new Refusal(messageOf(cause), { cause });
  }
}
