import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map(line, emit: Emit<[string, number], { term: string; seconds: number }>) {
    const f = line.split(',');
    emit([f[5], Number(f[2].slice(0, 4))], { term: f[7], seconds: +f[8] });
  },
  reduce(key, visits, emit: Emit<[string, number], number>) {
    let total = 0;
    for (const { term, seconds } of visits) total += term.length * seconds;
    emit(key, total);
  },
});
