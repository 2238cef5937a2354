import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map(line, emit: Emit<string, number>) {
    const f = line.split(',');
    emit(f[0].slice(0, 8), +f[3]);
  },
  combine: (a, b) => a + b,
});
