import { fileURLToPath } from 'node:url';
import { readSettings } from '../shared/run/cloud/settings.ts';
import { workerHandler } from '../shared/run/cloud/worker.ts';

export const handler = workerHandler(readSettings(), fileURLToPath(new URL('runtime/child.js', import.meta.url)));
