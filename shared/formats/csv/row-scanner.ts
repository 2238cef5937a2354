import { CR, LF } from '../text/blocks.ts';
import { type Dialect, QUOTE, SPACE } from './row-ends.ts';

/** `unclosed` and `runaway` mean that a stray quote may have swallowed other rows. */
export type QuoteFault = 'unclosed' | 'runaway' | 'trailing';

/**
 * Cuts text into rows of cells. It must agree with `RowEnds` on where every row ends, even a malformed one, and
 * take LF, CRLF and CR in one file. The CSV libraries do neither.
 */
export class RowScanner {
  /** What was wrong with the last row. */
  fault: QuoteFault | undefined;
  readonly #text: string;
  readonly #delimiter: number;
  readonly #quotes: boolean;
  readonly #dropsLeadingSpaces: boolean;
  #at = 0;

  constructor(text: string, { delimiter, quotes }: Dialect, dropsLeadingSpaces = false) {
    this.#dropsLeadingSpaces = dropsLeadingSpaces;
    this.#text = text;
    this.#quotes = quotes;
    this.#delimiter = delimiter.charCodeAt(0);
  }

  /** Where the next row starts in the text. */
  get position(): number {
    return this.#at;
  }

  next(): string[] | undefined {
    const text = this.#text;
    const delimiter = this.#delimiter;
    const { length } = text;
    let at = this.#at;
    if (at >= length) return undefined;
    this.fault = undefined;

    const cells: string[] = [];
    for (;;) {
      let start = at;
      while (at < length && text.charCodeAt(at) === SPACE) at++;
      if (this.#dropsLeadingSpaces) start = at;
      let quoted: string | undefined;
      if (at < length && text.charCodeAt(at) === QUOTE && this.#quotes) {
        quoted = this.#readQuoted(at + 1);
        start = at = this.#at;
      }
      let code = LF;
      for (; at < length; at++) {
        code = text.charCodeAt(at);
        if (code === delimiter || code === LF || code === CR) break;
      }
      if (quoted !== undefined && at > start && text.slice(start, at).trim() !== '') {
        this.fault = /[\r\n]/.test(quoted) ? 'runaway' : (this.fault ?? 'trailing');
      }
      cells.push(quoted ?? text.slice(start, at));
      if (at++ >= length || code !== delimiter) {
        this.#at = code === CR && at < length && text.charCodeAt(at) === LF ? at + 1 : at;
        return cells;
      }
    }
  }

  #readQuoted(start: number): string {
    const text = this.#text;
    let close = text.indexOf('"', start);
    let hasPairs = false;
    while (close >= 0 && close + 1 < text.length && text.charCodeAt(close + 1) === QUOTE) {
      hasPairs = true;
      close = text.indexOf('"', close + 2);
    }
    if (close < 0) {
      this.fault = 'unclosed';
      close = text.length;
    }
    this.#at = close + 1;
    const inside = text.slice(start, close);
    return hasPairs ? inside.replaceAll('""', '"') : inside;
  }
}

/** Spreadsheets save an empty row as a run of delimiters. */
export function isBlank(cells: readonly string[]): boolean {
  for (const cell of cells) if (cell.trim() !== '') return false;
  return true;
}
