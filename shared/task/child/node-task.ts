import { InputError } from '../../errors.ts';
import { Failed, type Failure, isPermanent } from '../../failure.ts';
import type { Program } from '../../job/program.ts';
import type { Tally } from '../../ledger/tally.ts';
import { bytesOf } from '../../plan/splits.ts';
import { DamagedSegment } from '../../shuffle/groups.ts';
import { SECOND } from '../../units.ts';
import type { TaskHost, TaskOrder, TaskResult } from '../order.ts';
import { Calls } from './calls.ts';
import { type Course, runDirectly } from './direct-loop.ts';
import { NO_EFFECTS, recording } from './effects.ts';
import { explain } from './explain.ts';
import { runGuarded } from './guarded-loop.ts';
import { Journal } from './journal.ts';
import { MapWork } from './map-work.ts';
import { readRecords } from './records.ts';
import { ReduceWork } from './reduce-work.ts';
import { Results } from './results.ts';
import { loadSideInputs } from './side-inputs.ts';
import type { Workspace } from './sinks.ts';
import { checkSkipped } from './skipped.ts';
import type { Work } from './work.ts';

/** The process that a task runs in. */
export interface Runtime {
  program: Program;
  /** The file that `program` was loaded from. */
  bundle?: string;
  pulse: Float64Array;
  /** The calls of the task in hand, for whoever has to interrupt them. */
  calls?: Calls;
  /** Notes what is under way in the process, and gives a function that waits for what has been started since. */
  watchLooseEnds?: () => () => Promise<void>;
}

/** What a teardown meets when its task pauses: the state behind anything that it emits would not carry over. */
const NO_STATE_TO_KEEP = recording(() => {
  const message =
    'The task is too long for one invocation, and cannot go on in another because its teardown has output. ' +
    'Make tasks smaller with --split-size or --reducers, or emit from each call and use combine.';
  throw new Failed({ kind: 'limit', message });
});

/** Runs a map or reduce node over one task's input: setup, a call for each record or key, then teardown. */
export async function runNode(
  runtime: Runtime,
  order: TaskOrder,
  host: TaskHost,
  space: Workspace,
): Promise<TaskResult> {
  const { program } = runtime;
  const node = program.nodes[order.node];
  const { pausing, skipping } = order;
  const scouting = skipping.scoutFrom !== undefined;
  const side = await loadSideInputs(program, order, host, space.tick);
  const looseEnds = runtime.watchLooseEnds?.();

  const results = await Results.open(program, order, space);
  const journal = pausing && !scouting ? new Journal(pausing, results, space) : undefined;
  const calls = new Calls(order, side, scouting ? scoutEffects(order) : (journal?.effects ?? results));
  runtime.calls = calls;
  let work: Work | undefined;
  let reportedAt = Date.now();
  const course: { -readonly [Name in keyof Course]: Course[Name] } = {
    after: skipping.scoutFrom === undefined ? (pausing?.calls ?? 0) : skipping.scoutFrom - 1,
    isPauseDue:
      journal &&
      (() => {
        const verdict = journal.verdict();
        if (verdict === 'unneeded') {
          calls.effects = results;
          course.isPauseDue = undefined;
        }
        return verdict === 'pause';
      }),
    report: () => {
      if (!work || Date.now() - reportedAt < SECOND / 2) return;
      reportedAt = Date.now();
      host.report({ counters: results.counters(), stats: statsOf(order, work, results) });
    },
  };

  try {
    const { setup, teardown } = node;
    // Setup runs again in each invocation, and counts in the first.
    if (setup)
      calls.state = await calls.once(({ context }) => setup(context), course.after > 0 ? NO_EFFECTS : undefined);
    work = openWork(runtime, order, host, space, calls, course.after);
    const width = scouting ? 1 : (node.concurrency ?? 1);
    const finished =
      order.careful || order.interval || width > 1
        ? await runGuarded(work, calls, course, {
            order,
            width,
            space,
            sink: results.sink,
            explain: explainer(runtime),
          })
        : await runDirectly(work, calls, course);
    if (teardown)
      await calls.once(({ emit, context }) => teardown(emit, context), finished ? undefined : NO_STATE_TO_KEEP);
    await looseEnds?.();
    calls.end();

    if (journal && !finished) return { ended: 'paused', calls: work.calls, journal: journal.save().path };
    journal?.catchUp();
    const output = await results.finish();
    const stats = { ...output.stats, ...statsOf(order, work, results) };
    if (order.output.to !== 'sample') return { ended: 'finished', output: { ...output, stats } };
    const bytes = order.input.from === 'splits' && 'splits' in order.input.row ? bytesOf(order.input.row.splits) : 0;
    const note = { keys: output.note as string, weight: bytes > 0 ? bytes / (work.calls || 1) : 1 };
    return { ended: 'finished', output: { ...output, note, skipped: [], counters: {}, stats: {} } };
  } catch (thrown) {
    const error = calls.fault ?? thrown;
    if (error instanceof DamagedSegment) throw error;
    const failure = explain(error, runtime.bundle);
    throw new Failed(error instanceof Failed || error === calls.fault ? failure : { ...work?.place(), ...failure });
  } finally {
    work?.close();
    journal?.close();
    results.sink.close();
  }
}

function openWork(
  runtime: Runtime,
  order: TaskOrder,
  host: TaskHost,
  space: Workspace,
  calls: Calls,
  after: number,
): Work {
  const node = runtime.program.nodes[order.node];
  const { input } = order;
  if (node.kind === 'map' && input.from === 'splits') {
    return new MapWork(node, readRecords(node.reader, input.row, input.surveys, host), runtime.pulse, (error, call) => {
      if (order.skipping.limit === 0) throw new Failed({ ...explain(error, undefined), skippable: true });
      if (call > after) calls.effects.skip({ file: error.path, offset: error.offset, cause: error.message });
    });
  }
  if (node.kind === 'reduce' && input.from === 'segments') {
    return new ReduceWork(node, input, space, runtime.pulse, (error) => {
      calls.fault ??= error;
      throw error;
    });
  }
  throw new Error(`The plan does not fit the job: ${order.task} cannot read ${input.from}.`);
}

/** A scout keeps nothing, but need not go on once there are too many bad records. */
function scoutEffects({ skipping }: TaskOrder): ReturnType<typeof recording> {
  let skipped = 0;
  return recording((entry) => {
    if (entry[0] === 'skip') checkSkipped(++skipped, skipping.limit, entry[1]);
  });
}

/** Only a failure of user code makes a record bad. */
function explainer({ bundle }: Runtime): (error: unknown) => Failure {
  return (error) => {
    const failure = explain(error, bundle);
    if (isPermanent(failure) && !(error instanceof InputError)) throw new Failed(failure);
    return failure;
  };
}

function statsOf({ input }: TaskOrder, work: Work, results: Results): Tally {
  if (input.from !== 'splits') {
    return { reduceInputKeys: work.calls, reduceInputRecords: work.records, reduceOutputRecords: results.emitted };
  }
  const inputBytes = 'splits' in input.row ? bytesOf(input.row.splits) : 0;
  return { inputRecords: work.records, inputBytes, mapOutputRecords: results.emitted };
}
