import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map(line, emit: Emit<string, number>, context) {
    context.counter('lines').add();
    for (const word of line.toLowerCase().match(/\p{L}+/gu) ?? []) emit(word, 1);
  },
  combine: (a, b) => a + b,
});
