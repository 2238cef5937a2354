import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// Apart from `npm test`, since it takes minutes.
export default defineConfig({ test: { ...base.test, include: ['test/scale/*.long.ts'], testTimeout: 1_800_000 } });
