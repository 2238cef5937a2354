// Compiled, never run. Each `@ts-expect-error` is a mistake that the compiler has to catch.
import { expectTypeOf } from 'vitest';
import { defineJob, definePipeline, defineWorkflow, type Emit, readers, sideInput, writers } from 'windrow';
import { runJob } from 'windrow/testing';

const map = (line: string, emit: Emit<string, number>): void => emit(line, 1);
const add = (a: number, b: number): number => a + b;

// One annotation types the rest.
const counted = defineJob({
  map(line, emit: Emit<string, number>) {
    expectTypeOf(line).toEqualTypeOf<string>();
    // @ts-expect-error The value is a number.
    emit(line, 'one');
    // @ts-expect-error And it cannot be left out.
    emit(line);
  },
  combine: (a, b) => a + b,
  partition: (key, count) => key.length % count,
  top: { count: 3, by: (word, count) => word.length * count },
});
expectTypeOf((await runJob(counted, ['a'])).output).toEqualTypeOf<[key: string, value: number][]>();
// @ts-expect-error Its records are lines.
runJob(counted, [1]);

const summed = defineJob({
  map: (line, emit: Emit<string, number>) => emit(line, 1),
  reduce(key, values, emit: Emit<string, boolean>) {
    expectTypeOf(key).toEqualTypeOf<string>();
    expectTypeOf(values).toEqualTypeOf<Iterable<number>>();
    emit(key, true);
  },
});
expectTypeOf((await runJob(summed, [])).output).toEqualTypeOf<[key: string, value: boolean][]>();

// Functions that are declared elsewhere, or annotated in full, fit too.
defineJob({ map, combine: add });
defineJob({
  map: (line, emit: Emit<string, number>) => emit(line, 1),
  combine: add,
  partition: (key: string, count: number) => key.length % count,
});
defineJob({
  map: (line, emit: Emit<string, number>) => emit(line, 1),
  reduce(key: string, values: Iterable<number>, emit: Emit<string, number>) {
    emit(key, [...values].length);
  },
});
defineJob({
  map: (line, emit: Emit<string, number>) => emit(line, 1),
  reduce: (_key: string, _values: Iterable<number>) => {},
});
defineJob({ map: (line, emit) => emit(line) });

defineJob({
  map,
  // @ts-expect-error The values are numbers.
  reduce(_key: string, _values: Iterable<string>) {},
});
// @ts-expect-error The keys are strings.
defineJob({ map, reduce(_key: number, _values: Iterable<number>) {} });
// @ts-expect-error The keys are strings.
defineJob({ map: (line, emit: Emit<string, number>) => emit(line, 1), reduce(_key: number) {} });
// @ts-expect-error The values are numbers.
defineJob({ map: (line, emit: Emit<string, number>) => emit(line, 1), reduce(_key, _values: Iterable<string>) {} });
defineJob({
  map: (l, emit: Emit<string, number>) => emit(l, 1),
  // @ts-expect-error The values are numbers.
  reduce: (_key: string, _values: Iterable<string>) => {},
});
defineJob({
  // @ts-expect-error Some values are strings.
  map: (l, emit: Emit<string, number | string>) => emit(l, 1),
  reduce: (_key, _values: Iterable<number>) => {},
});
defineJob({
  map,
  // @ts-expect-error `values` is not an array.
  reduce(_key: string, _values: number[]) {},
});
defineJob({
  map,
  // @ts-expect-error Two numbers combine into a number.
  combine: (a, b) => `${a}${b}`,
});
defineJob({
  // @ts-expect-error An object is not a key.
  map: (line, emit: Emit<{ line: string }, number>) => emit({ line }, 1),
});
defineJob({
  map,
  // @ts-expect-error There is no such field.
  reducer() {},
});

// From reader to map to reduce, with all that the context holds.
defineJob({
  reader: readers.csv({ columns: { city: 'string', amount: 'number' } }),
  params: { least: { default: '0' } },
  sideInputs: { closed: sideInput(readers.text(), (lines) => new Set(lines)) },
  setup: async ({ params }) => ({ least: Number(params.least) }),
  map(row, emit: Emit<[string, number], number>, { params, side, state }) {
    expectTypeOf(row.amount).toEqualTypeOf<number>();
    expectTypeOf(side.closed).toEqualTypeOf<Set<string>>();
    expectTypeOf(state).toEqualTypeOf<{ least: number }>();
    // @ts-expect-error The column was not asked for.
    row.country;
    // @ts-expect-error The param is not declared.
    params.most;
    emit([row.city, row.amount], row.amount);
  },
  groupBy: ([city]) => city,
  reduce(city, amounts, emit: Emit<string, { city: string; total: number }>) {
    expectTypeOf(city).toEqualTypeOf<string>();
    emit(city, { city, total: [...amounts].reduce(add) });
  },
  writer: writers.parquet({ columns: { city: 'string', total: 'number' } }),
});

// Each stage of a pipeline is typed by the one before.
const joined = definePipeline({
  stages(input) {
    const counts = input('a', { map }).reduce({ combine: (a, b) => a + b });
    const names = input('b', { map: (line, emit: Emit<string, Date>) => emit(line, new Date()) });
    const numbered = input('c', { map: (line, emit: Emit<number, string>) => emit(1, line) });
    // @ts-expect-error The two sides have different keys.
    counts.join(numbered, { reduce() {} });
    // @ts-expect-error The values are numbers.
    counts.reduce({ reduce(_key, _values: Iterable<string>) {} });
    return counts.join(names, {
      reduce(key, left, right, emit: Emit<string, boolean>) {
        expectTypeOf([left, right]).toEqualTypeOf<(number[] | Iterable<Date>)[]>();
        emit(key, true);
      },
    });
  },
});
expectTypeOf((await runJob(joined, { a: [], b: [] })).output).toEqualTypeOf<[key: string, value: boolean][]>();

// A step sees the typed results of those that it comes after, and no others.
defineWorkflow({ params: { day: {} } })
  .call('first', { run: async ({ params }) => ({ day: params.day, rows: 1 }) })
  .job('count', { after: ['first'], job: counted, options: ({ steps }) => ({ input: steps.first.day }) })
  .external('wait', { start: () => ({ id: 1 }), poll: ({ id }) => ({ result: id > 0 }) })
  .call('last', {
    after: ['first', 'wait'],
    afterAny: ['count'],
    run({ steps }) {
      expectTypeOf(steps.first.rows).toEqualTypeOf<number>();
      expectTypeOf(steps.wait).toEqualTypeOf<boolean>();
      expectTypeOf(steps.count?.output).toEqualTypeOf<string | undefined>();
    },
  })
  // @ts-expect-error It does not come after `first`.
  .exists('peek', { path: ({ steps }) => steps.first.day })
  // @ts-expect-error There is no such step.
  .fail('stop', { after: ['frist'], message: 'no' });
