import { defineJob, type Emit, readers } from 'windrow';

export default defineJob({
  reader: readers.parquet({ columns: { page: 'string' } }),
  map: ({ page }, emit: Emit<string, number>) => emit(page, 1),
  combine: (a, b) => a + b,
  top: 5,
});
