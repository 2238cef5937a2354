// The process that runs user code. It takes orders from its supervisor, one at a time, and stays warm between them.
import { Worker } from 'node:worker_threads';
import { Failed } from '../../failure.ts';
import { describeExport, loadBundle, programIn } from '../../job/load.ts';
import { definitionOf } from '../../workflow/definition.ts';
import { answerQuestion } from '../../workflow/user/answer.ts';
import { PULSE, type TaskHost } from '../order.ts';
import { executeOrder } from './execute.ts';
import { ExitCalled, explain } from './explain.ts';
import type { Answer, FromChild, ToChild } from './protocol.ts';
import type { Runtime } from './runtime.ts';

const shared = new SharedArrayBuffer(PULSE.length * Float64Array.BYTES_PER_ELEMENT);
new Worker(new URL('./watchdog.js', import.meta.url), { workerData: shared, execArgv: [] }).unref();

const sendMessage = process.send?.bind(process);
// Some libraries talk to whoever forked them if they can.
process.send = undefined;
const send = (message: FromChild): void => void sendMessage?.(message, undefined, undefined, () => {});

let bundle: string | undefined;
let runtime: Runtime | undefined;
let requests = 0;
const waiting = new Map<number, (reply: Extract<ToChild, { type: 'fetched' }>) => void>();

const host: TaskHost = {
  fetch: (extent) =>
    new Promise((resolve, reject) => {
      waiting.set(++requests, ({ fetched, failure }) =>
        fetched ? resolve(fetched) : reject(failure && new Failed(failure)),
      );
      send({ type: 'fetch', request: requests, extent });
    }),
  release: (id) => send({ type: 'release', id }),
  report: (counts) => send({ type: 'report', counts }),
};

async function answer(message: Exclude<ToChild, { type: 'fetched' }>): Promise<Answer> {
  bundle = message.bundle;
  const exported = await loadBundle(bundle);
  if (message.type === 'describe') {
    return { ended: 'described', description: await describeExport(exported, message.params) };
  }
  if (message.type === 'question') {
    return { ended: 'replied', reply: await answerQuestion(definitionOf(exported), message.question) };
  }
  runtime ??= {
    program: programIn(exported, message.description),
    bundle,
    pulse: new Float64Array(shared),
  };
  return executeOrder(runtime, message.order, host);
}

function fail(error: unknown): void {
  send({ type: 'answer', answer: { ended: 'failed', failure: explain(error, bundle) } });
}

process.on('message', (message: ToChild) => {
  if (message.type === 'fetched') {
    waiting.get(message.request)?.(message);
    waiting.delete(message.request);
  } else {
    answer(message).then((result) => send({ type: 'answer', answer: result }), fail);
  }
});
process.on('uncaughtException', fail);
process.on('unhandledRejection', fail);
process.exit = (code): never => {
  const error = new ExitCalled(`The job called process.exit(${code ?? ''})`);
  if (runtime?.calls) runtime.calls.interrupt(error);
  throw error;
};
Error.stackTraceLimit = 50;
