import { defineConfig } from 'vitest/config';
import base from '../../vitest.config.ts';

// Apart from `npm test`, which needs only Node and npm. The first run installs moto before it deploys.
export default defineConfig({
  test: { ...base.test, include: ['test/e2e/*.test.ts'], exclude: [], testTimeout: 300_000, hookTimeout: 900_000 },
});
