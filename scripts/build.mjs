// Builds dist/: the package's entry points, their types, and the self-contained code that workers and Lambdas run.
import { execFileSync } from 'node:child_process';
import { chmodSync, rmSync, writeFileSync } from 'node:fs';
import { build } from 'esbuild';

const common = { bundle: true, platform: 'node', format: 'esm', target: 'node20', logLevel: 'warning' };

// Split, so that a run loads only the formats and adapters that it uses.
const chunked = { ...common, splitting: true, chunkNames: 'chunks/[name]-[hash]' };

/** Has its dependencies inside. CommonJS ones expect a `require`, which a module lacks. */
const selfContained = {
  ...chunked,
  mainFields: ['module', 'main'],
  banner: {
    js: `import { createRequire as __require } from 'node:module'; const require = __require(import.meta.url);`,
  },
};

const child = { child: 'shared/task/child/main.ts', watchdog: 'shared/task/child/watchdog.ts' };

if (process.argv.includes('--clean')) rmSync('dist', { recursive: true, force: true });

await Promise.all([
  build({
    ...chunked,
    packages: 'external',
    entryPoints: { index: 'shared/index.ts', windrow: 'cli/main.ts' },
    outdir: 'dist',
  }),
  build({ ...common, entryPoints: ['shared/job/supplied.ts'], outdir: 'dist' }),
  build({ ...selfContained, entryPoints: child, outdir: 'dist/runtime' }),
]);

writeFileSync('dist/runtime/package.json', '{ "type": "module" }\n');
chmodSync('dist/windrow.js', 0o755);
execFileSync(process.execPath, ['node_modules/typescript/bin/tsc', '-p', 'tsconfig.build.json'], { stdio: 'inherit' });
