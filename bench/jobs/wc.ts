import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map(line, emit: Emit<string, number>) {
    for (const w of line.split(' ')) emit(w, 1);
  },
  combine: (a, b) => a + b,
});
