import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// Apart from `npm test`, which needs no registry.
export default defineConfig({ test: { ...base.test, include: ['test/install/*.install.ts'], testTimeout: 900_000 } });
