// The work of examples/join.ts as three separate jobs, each publishing for the next to read.
import { defineJob, defineWorkflow, type Emit, readers, writers } from 'windrow';

type Totals = [revenue: number, ranks: number, visits: number];

const addTotals = (a: Totals, b: Totals): Totals => [a[0] + b[0], a[1] + b[1], a[2] + b[2]];

const join = defineJob({
  reader: readers.csv({ header: false }),
  map(row, emit: Emit<[string, number], number | [string, number]>) {
    if (row.length === 3) emit([row[0], 0], Number(row[1]));
    else emit([row[1], 1], [row[0], Number(row[3])]);
  },
  groupBy: ([url]) => url,
  reduce(_url, values, emit: Emit<string, Totals>) {
    const ranks: number[] = [];
    for (const value of values) {
      if (typeof value === 'number') ranks.push(value);
      else for (const rank of ranks) emit(value[0], [value[1], rank, 1]);
    }
  },
  writer: writers.keyValue(),
});

const total = defineJob({
  reader: readers.keyValue<string, Totals>(),
  map: ({ key, value }, emit: Emit<string, Totals>) => emit(key, value),
  combine: addTotals,
  writer: writers.keyValue(),
});

const sort = defineJob({
  reader: readers.keyValue<string, Totals>(),
  map: ({ key, value: [revenue, ranks, visits] }, emit: Emit<[number, string], number>) =>
    emit([revenue, key], ranks / visits),
  order: ['desc', 'asc'],
  partition: 'range',
  reduce: ([revenue, address], [meanRank], emit: Emit<string>) => emit(`${address}\t${revenue}\t${meanRank}`),
});

export default defineWorkflow()
  .job('join', { job: join, options: ({ input }) => ({ input }) })
  .job('total', { after: ['join'], job: total, options: ({ steps }) => ({ input: steps.join.output }) })
  .job('sort', { after: ['total'], job: sort, options: ({ steps }) => ({ input: steps.total.output }) });
