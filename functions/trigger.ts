import { fileURLToPath } from 'node:url';
import { readSettings } from '../shared/run/cloud/settings.ts';
import { triggerHandler } from '../shared/run/cloud/trigger.ts';

export const handler = triggerHandler(readSettings(), fileURLToPath(new URL('.', import.meta.url)));
