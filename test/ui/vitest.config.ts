import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// Apart from `npm test`, which needs no browser.
export default defineConfig({ test: { ...base.test, include: ['test/ui/*.browser.ts'] } });
