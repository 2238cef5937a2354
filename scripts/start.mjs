// Counts the words of the project's own documentation, and shows the most common.
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';

const output = '.windrow/word-count';
const command = ['run', 'examples/word-count.ts', '--input', 'docs/*.md', '--output', output, '--overwrite'];
console.error(`$ windrow ${command.join(' ')}`);
execFileSync(process.execPath, ['dist/windrow.js', ...command], { stdio: 'inherit' });

const parts = readdirSync(output).filter((name) => name.startsWith('part-'));
const lines = parts.flatMap((name) => readFileSync(`${output}/${name}`, 'utf8').trimEnd().split('\n'));
const words = lines.map((line) => line.split('\t')).filter(([word]) => /\w/.test(word));
console.log('\nThe ten most common words:');
for (const [word, count] of words.sort((a, b) => b[1] - a[1]).slice(0, 10)) {
  console.log(`${count.padStart(7)}  ${word}`);
}
