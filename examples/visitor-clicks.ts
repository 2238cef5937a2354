// Each visitor's pages in time order. The time is in the key, so the shuffle sorts them: a secondary sort.
import { defineJob, type Emit, readers } from 'windrow';

export default defineJob({
  reader: readers.csv({ columns: { visitor: 'string', time: 'date', page: 'string' } }),
  map({ visitor, time, page }, emit: Emit<[string, number], string>) {
    emit([visitor, time.getTime()], page);
  },
  groupBy: ([visitor]) => visitor,
  reduce(visitor, pages, emit: Emit<string, string[]>) {
    emit(visitor, [...pages]);
  },
});
