// All lines in order: the parts, taken by name, are one sorted file.
import { defineJob, type Emit } from 'windrow';

export default defineJob({
  map: (line, emit: Emit<string>) => emit(line),
  partition: 'range',
});
