import { inspect } from 'node:util';
import type { SqlValue } from '../steps.ts';

export function quoted(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function identifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** Athena reads each parameter as an SQL expression, so a string has to be quoted to stay one. */
export function sqlLiteral(value: SqlValue): string {
  if (typeof value === 'string') return quoted(value);
  if (value === null || typeof value === 'boolean' || Number.isFinite(value)) return String(value);
  throw new TypeError(`${inspect(value)} cannot be a value of a query.`);
}
