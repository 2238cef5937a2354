/** `primary` fails twice and `fallback` takes over. `slow` waits for the file that the parameter `gate` names. */
export const BRANCHING_WORKFLOW = `import { existsSync } from 'node:fs';
import { defineWorkflow } from 'windrow';
const inner = defineWorkflow({}).call('deep', { run: () => console.log('from below') });
export default defineWorkflow({ params: { gate: { default: '.' }, say: { default: 'no luck' } } })
  .call('fetch', { run: ({ params }) => ({ said: params.say }) })
  .call('primary', { after: ['fetch'], retries: 1, retryInterval: '1ms', run({ params, attempt }) {
    console.log('try ' + attempt);
    throw new Error(params.say);
  } })
  .workflow('fallback', { afterFailure: 'primary', workflow: inner })
  .call('slow', { after: ['fetch'], deadline: '1ms', async run({ params }) {
    while (!existsSync(params.gate)) await new Promise((resolve) => setTimeout(resolve, 20));
  } })
  .call('merge', { after: ['slow'], afterAny: ['primary', 'fallback'], run() {} });`;

export const step = (fields = {}) => ({
  kind: 'call',
  after: [],
  afterAny: [],
  status: 'waiting',
  tries: 0,
  ...fields,
});

/** 200 steps: a fork into 198, and their join. */
export function wideSteps() {
  const names = Array.from({ length: 198 }, (_, at) => `part${at}`);
  const parts = Object.fromEntries(names.map((name) => [name, step({ after: ['fork'] })]));
  return { fork: step(), ...parts, join: step({ after: names }) };
}
