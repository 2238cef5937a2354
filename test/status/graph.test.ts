import { expect, test } from 'vitest';
import { showShape } from '../../cli/terminal/graph.ts';
import { frameOf } from '../../cli/terminal/step-progress.ts';
import { edgesOf } from '../../shared/status/steps.ts';
import { step, wideSteps } from './branching-workflow.ts';

test('forks, error paths and any-joins are drawn apart', () => {
  const steps = {
    lone: step(),
    a: step(),
    b: step({ after: ['a'] }),
    c: step({ afterFailure: 'b' }),
    d: step({ after: ['a'] }),
    e: step({ afterAny: ['b', 'c'] }),
    f: step({ after: ['a', 'd', 'e'] }),
  };
  expect(showShape(steps).split('\n')).toEqual([
    '  ○      lone  call',
    '',
    '  ○      a     call',
    '  ├─○    b     call',
    '  │ ├╌○  c     call  if b fails',
    '  │ ├─╯',
    '  ○ │    d     call',
    '  │ ╰═○  e     call  after any of b, c',
    '  ├───╯',
    '  ○      f     call',
  ]);
});

test('an edge is left out only if ordinary edges imply it', () => {
  const intoLast = (middle) =>
    edgesOf({ a: step(), b: step(middle), c: step({ after: ['a', 'b'] }) })
      .filter(({ to }) => to === 'c')
      .map(({ from }) => from);
  expect(intoLast({ after: ['a'] })).toEqual(['b']);
  expect(intoLast({ afterAny: ['a'] })).toEqual(['a', 'b']);
  expect(intoLast({ afterFailure: 'a' })).toEqual(['a', 'b']);
});

test('a wide fork keeps to three columns, and a tangle is put into words', () => {
  expect(showShape(wideSteps())).toContain('\n  ├─│─○  part150  call\n');
  const pairs = Array.from({ length: 30 }, (_, at) => at);
  const tangle = Object.fromEntries([
    ...pairs.map((at) => [`in${at}`, step()]),
    ...pairs.map((at) => [`out${at}`, step({ after: [`in${at}`] })]),
  ]);
  expect(showShape(tangle)).toContain('\n  ○  out20  call  after in20\n');
});

test('the live view of a tall graph fits the terminal, and keeps the running step in sight', () => {
  const steps = { ...wideSteps(), part120: step({ after: ['fork'], status: 'running' }) };
  const frame = frameOf({ steps, milliseconds: 0 }, 20);
  expect(frame).toHaveLength(20);
  expect(frame.join('\n')).toMatch(/▶ +part120/);
  expect(frame.at(-1)).toContain('1 running, 199 waiting');
});
