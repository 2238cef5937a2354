// The lines that match a pattern, in input order.
//   windrow run examples/grep.ts --input logs --output errors --param 'pattern=ERROR|FATAL'
import { defineJob, type Emit } from 'windrow';

export default defineJob({
  params: { pattern: { description: 'a regular expression' } },
  setup: ({ params }) => new RegExp(params.pattern),
  map(line, emit: Emit<string>, { state: pattern }) {
    if (pattern.test(line)) emit(line);
  },
  reducers: 0,
});
