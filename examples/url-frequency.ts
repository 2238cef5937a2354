// The hundred most requested pages of a web server's access logs, in the common or combined format.
import { defineJob, type Emit } from 'windrow';

const REQUEST = /\] "[A-Z]+ ([^\s?"]+)\S* HTTP\/[\d.]+" \d{3} /;

export default defineJob({
  map(line, emit: Emit<string, number>, { counter, sideOutput }) {
    const page = REQUEST.exec(line)?.[1];
    if (page) return emit(page, 1);
    counter('unreadable').add();
    sideOutput('unreadable').emit(line);
  },
  combine: (a, b) => a + b,
  top: 100,
});
