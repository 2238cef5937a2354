// Builds dist/page/: the status page, with its libraries inside so that it loads nothing from anywhere else.
import { readFileSync } from 'node:fs';
import { build } from 'esbuild';

const BUNDLED = ['preact', 'uplot', '@dagrejs/dagre', '@dagrejs/graphlib', 'bytes', 'ms'];
const LICENCE_FILES = { ms: 'license.md' };

function licenceOf(name) {
  return `/*! ${name}\n${readFileSync(`node_modules/${name}/${LICENCE_FILES[name] ?? 'LICENSE'}`, 'utf8')}*/`;
}

export function buildPage() {
  return build({
    entryPoints: ['main.tsx', 'index.html', 'icon.svg'].map((name) => `cli/ui/page/${name}`),
    loader: { '.html': 'copy', '.svg': 'copy' },
    bundle: true,
    minify: true,
    format: 'esm',
    target: 'es2022',
    footer: { js: BUNDLED.map(licenceOf).join('\n') },
    outdir: 'dist/page',
    logLevel: 'warning',
  });
}
