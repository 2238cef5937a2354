import { BadRecord } from '../input/batches.ts';

const PLAIN = /^[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?$/i;
const WHOLE = /^([-+]?\d+)(?:\.0*)?$/;
/** 1.234 is a thousand and more wherever spreadsheets separate cells with semicolons. */
const MAYBE_GROUPED = /^[-+]?[1-9]\d{0,2}\.\d{3}$/;
/** Groups of three, or in India of two and then three. */
const GROUPED = /^[-+]?[1-9]\d{0,2}([.,'’ \u00a0\u202f])(?:(?:\d{3}\1)*|(?:\d{2}\1)+)\d{3}$/;

export interface NumberStyle {
  decimal: '.' | ',' | undefined;
  delimiter: string;
}

/** The number as JavaScript spells it. */
function normalized(cell: string, { decimal, delimiter }: NumberStyle): string {
  const text = cell.charCodeAt(0) === 0x2212 ? `-${cell.slice(1)}` : cell;
  if (decimal === undefined) {
    if (PLAIN.test(text) && !(delimiter === ';' && MAYBE_GROUPED.test(text))) return text;
    if (!/^[-+]?[\d.,'’\s]*\d$/.test(text)) throw new BadRecord('is not a number.');
    throw new BadRecord("depends on the decimal mark. Give the reader { decimal: ',' } or { decimal: '.' }.");
  }
  const [whole, ...fraction] = text.split(decimal);
  const digits = GROUPED.test(whole) ? whole.replace(/[^-+\d]/g, '') : whole;
  const plain = [digits, ...fraction].join('.');
  if (!digits.includes('.') && PLAIN.test(plain)) return plain;
  throw new BadRecord(`is not a number with the decimal mark '${decimal}'.`);
}

export function parseNumber(cell: string, style: NumberStyle): number {
  const text = normalized(cell, style);
  const value = Number(text);
  if (Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (Number.isFinite(value) && !WHOLE.test(text)) return value;
  throw new BadRecord("is too large for a number to hold exactly. Declare the column 'bigint' or 'string'.");
}

export function parseInteger(cell: string, style: NumberStyle): number {
  const value = Number(wholeDigits(cell, style));
  if (Number.isSafeInteger(value)) return value;
  throw new BadRecord("is too large for a number to hold exactly. Declare the column 'bigint'.");
}

export function parseBigint(cell: string, style: NumberStyle): bigint {
  return BigInt(wholeDigits(cell, style));
}

/** No exponents: 1.23457E+15 is what a spreadsheet leaves of an id whose digits it has lost. */
function wholeDigits(cell: string, style: NumberStyle): string {
  const digits = WHOLE.exec(normalized(cell, style))?.[1];
  if (digits === undefined) throw new BadRecord('is not a whole number written in full.');
  return digits;
}
