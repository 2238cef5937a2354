import { InputError } from '../../errors.ts';
import { showCount } from '../../units.ts';
import { BadRecord } from '../input/batches.ts';
import { columnProblem, type DeclaredColumn, findColumn, type Row, RowMaker } from '../input/columns.ts';
import { show, showNames } from '../options.ts';
import { cellParser } from './cells.ts';
import type { Layout } from './layout.ts';
import type { CsvOptions } from './options.ts';

const TITLE_ADVICE = 'If a title is above the header, give the reader skipLines.';

/** Turns a row's cells into its record, or throws a `BadRecord`. */
export function recordMaker(
  path: string,
  { names, delimiter }: Layout,
  declared: DeclaredColumn[] | undefined,
  options: CsvOptions,
): (cells: string[]) => Row | string[] {
  if (!names) return (cells) => (options.trim ? cells.map((cell) => cell.trim()) : cells);

  const sources = declared ? findDeclared(path, declared, names) : everyColumn(path, names);
  const fields = sources.map(({ column, index }) => ({
    name: column.name,
    index,
    parse: cellParser(column, options, delimiter),
  }));
  const rows = new RowMaker(fields.map((field) => field.name));
  // Spreadsheets leave empty, nameless columns at the right. A value there means that the row has slipped.
  const named = names.findLastIndex((name) => name !== '') + 1;
  const mustBeEmpty = [...names.keys()].filter((at) => names[at] === '' && (at >= named || (!declared && at > 0)));

  return (cells) => {
    if (cells.length < named || cells.length > names.length) {
      const advice = cells.length > names.length ? ` A cell that holds ${show(delimiter)} needs quotes.` : '';
      const row = `The row (${showNames(cells)}) has ${showCount(cells.length, 'cell')}`;
      throw new BadRecord(`${row}, but the header has ${names.length}.${advice}`);
    }
    for (const at of mustBeEmpty) {
      if (cells[at]?.trim()) throw new BadRecord(`${show(cells[at])} is in a column with no name. ${TITLE_ADVICE}`);
    }
    const row = rows.blank();
    for (const { name, index, parse } of fields) row[name] = parse(cells[index]);
    return rows.seal(row);
  };
}

interface ColumnSource {
  column: DeclaredColumn;
  index: number;
}

function findDeclared(path: string, declared: DeclaredColumn[], names: readonly string[]): ColumnSource[] {
  return declared.map((column) => {
    const problem = columnProblem(column.name, names);
    if (problem) throw new InputError(path, 0, problem);
    return { column, index: findColumn(column.name, names)[0] };
  });
}

function everyColumn(path: string, names: readonly string[]): ColumnSource[] {
  const seen = new Set<string>();
  return names.flatMap((name, index): ColumnSource[] => {
    // pandas and R leave the first column, their row labels, without a name.
    if (name === '' && index > 0) return [];
    if (seen.has(name)) {
      const advice = 'Declare the columns you need, or name them all with the header option and { skipLines: 1 }.';
      throw new InputError(path, 0, `The header (${showNames(names)}) has "${name}" twice. ${advice}`);
    }
    seen.add(name);
    return [{ column: { name, type: 'string', optional: false }, index }];
  });
}
