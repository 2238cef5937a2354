// How many primes end in each digit. Its reader has no files: it deals out ranges of numbers.
//   windrow run examples/primes.ts --output primes --param below=10000000
import { defineJob, type Emit, type SourceReader } from 'windrow';

const PER_TASK = 250_000;

const numbers: SourceReader<number, { from: number; to: number }> = {
  splits: ({ below }) =>
    Array.from({ length: Math.ceil(Number(below) / PER_TASK) }, (_, task) => ({
      from: task * PER_TASK,
      to: Math.min((task + 1) * PER_TASK, Number(below)),
    })),
  *read({ from, to }) {
    for (let number = from; number < to; number++) yield number;
  },
};

function isPrime(number: number): boolean {
  for (let factor = 2; factor * factor <= number; factor++) if (number % factor === 0) return false;
  return number > 1;
}

export default defineJob({
  reader: numbers,
  params: { below: { default: '1000000' } },
  map(number, emit: Emit<number, number>) {
    if (isPrime(number)) emit(number % 10, 1);
  },
  combine: (a, b) => a + b,
});
