import { configDefaults, defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    exclude: [...configDefaults.exclude, 'test/e2e/**'],
    setupFiles: ['test/support/setup.ts'],
    // Only a hang should reach these: no test asserts on speed.
    testTimeout: 180_000,
    hookTimeout: 180_000,
  },
});
