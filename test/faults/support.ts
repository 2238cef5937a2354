import { readdirSync } from 'node:fs';
import path from 'node:path';

/** An engine whose every storage and ledger call goes through `around(name, args, call)`. */
export function intercepted(engine, around) {
  const wrap = (target, prefix) =>
    new Proxy(target, {
      get: (_target, method) => {
        if (target === engine.storage && method === 'list') {
          return async function* (...args) {
            yield* await around('storage.list', args, async () => {
              const pages = [];
              for await (const page of target.list(...args)) pages.push(page);
              return pages;
            });
          };
        }
        return (...args) => around(`${prefix}.${String(method)}`, args, () => target[method](...args));
      },
    });
  return { ...engine, storage: wrap(engine.storage, 'storage'), ledger: wrap(engine.ledger, 'ledger') };
}

/** A promise, and the function that resolves it. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => {
    open = resolve;
  });
  return { open, opened };
}

/** The intermediate files that are in a home. */
export function leftovers(home) {
  const entries = readdirSync(home, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const names = entries.map((entry) => path.relative(home, path.join(entry.parentPath, entry.name)));
  return names.filter((name) => !/^(ledger\/|logs\/|\.gitignore)/.test(name));
}

export function isCommit(name, [, , record]) {
  return name === 'ledger.put' && record.winner !== undefined;
}
