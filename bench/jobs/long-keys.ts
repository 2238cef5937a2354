import { defineJob, type Emit } from 'windrow';

const PREFIX = 'https://www.example.com/catalogue/2026/department/category/subcategory/'.repeat(2);

export default defineJob({
  map: (line, emit: Emit<string, number>) => emit(PREFIX + line.slice(0, 10), line.length),
  partition: 'range',
});
