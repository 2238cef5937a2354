import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map(line, emit: Emit<string>) {
    if (line.includes('xyz')) emit(line);
  },
  reducers: 0,
});
