import fc from 'fast-check';
import { offlineEnvironment } from './offline.ts';

for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
Object.assign(process.env, offlineEnvironment);

fc.configureGlobal({ seed: Number(process.env.SEED ?? 1) });
