import { defineJob, type Emit } from 'windrow';

/** Half of all the values have one key. */
export default defineJob({
  map: (line, emit: Emit<string, string>) => emit(line < 'V' ? 'hot' : line.slice(0, 10), line.slice(10)),
  reduce(key, values, emit: Emit<string, number>) {
    let length = 0;
    for (const value of values) length += value.length;
    emit(key, length);
  },
});
