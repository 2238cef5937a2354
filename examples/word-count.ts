import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map(line, emit: Emit<string, number>) {
    for (const word of line.split(/\s+/)) if (word) emit(word, 1);
  },
  combine: (a, b) => a + b,
});
