// The one table: any of the host's tables under the report's filter, with sort, search, paging and export.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { Filter } from '../../../generated/protocol';
import { host } from '../app';
import { placeOn, type Range } from '../components/brush';
import { Menu, SearchBox } from '../components/controls';
import type { Column, GridOptions, Sort } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { PagedGrid, useWindow } from '../components/paged-grid';
import { saveAs } from '../components/path-picker';
import { clamp, formatMoment, formatValue, plural, textOf } from '../format';
import type { Result } from '../shell/client';
import { Name, placeText } from './columns';
import { type Report, useReport } from './report';

export type TableRow = Record<string, unknown>;
export type TableColumn = Result<'table/rows'>['columns'][number];

export interface TableProps extends Partial<Omit<GridOptions<TableRow>, 'autoFocus' | 'search'>> {
  table: string;
  /** Replaces parts of the report's filter, such as `where`. */
  filter?: Filter;
  /** More params of `table/rows`. */
  params?: object;
  sort?: Sort;
  title?: string;
  tools?: ComponentChildren;
  /** The columns to show, in order; by default all that are not hidden. */
  show?: string[];
  /** Changes the columns before they are shown. */
  adapt?: (columns: Column<TableRow>[]) => Column<TableRow>[];
  /** The row at the cursor, with every column that the table has. */
  onCurrent?: (row: TableRow, columns: TableColumn[]) => void;
  empty?: string;
  /** Leaves out the search box and the export. */
  bare?: boolean;
  /** What makes the rows stale; by default, any change to the session. */
  revision?: unknown;
}

const UNKNOWN = 'unknown';
const NAME_COLUMNS = ['function', 'trigger', 'caughtIn', 'type'];

const EXPORTS = [
  ['csv', 'CSV'],
  ['json', 'JSON'],
  ['xml', 'XML'],
  ['text', 'Text'],
] as const;

export function cellText(report: Report, { id, type, unit }: TableColumn, row: TableRow): string {
  const value = row[id];
  if (type === 'thread') return report.threadName(textOf(value));
  if (value === null && type === 'number') return UNKNOWN;
  if (typeof value !== 'number') return textOf(value);
  if (type === 'time') return formatMoment(value, 0.1);
  // The rows of the counters table each have a unit of their own.
  const rowUnit = unit ?? (typeof row.unit === 'string' ? row.unit : undefined);
  return rowUnit === undefined && Number.isInteger(value) ? String(value) : formatValue(value, rowUnit);
}

/** A file's column also has its line. Other columns are known to be empty only if the sample is the whole table. */
function isWorthShowing({ id, type, hidden }: TableColumn, sample: TableRow[], isWhole: boolean): boolean {
  const isEmpty = (isWhole || type === 'file') && sample.every((row) => textOf(row[id]) === '');
  return !hidden && type !== 'line' && !isEmpty;
}

/** Columns are as wide as their text, and the long ones share what is left. */
function tableColumn(report: Report, column: TableColumn, sample: TableRow[]): Column<TableRow> {
  const text = (row: TableRow) =>
    column.type === 'file'
      ? placeText({ file: textOf(row[column.id]), line: Number(row.line) })
      : cellText(report, column, row);
  const numeric = column.type === 'number' || column.type === 'time';
  const longest = Math.max(0, ...sample.map((row) => text(row).length));
  const titleWidth = 26 + 5.8 * column.title.length;
  const width = numeric
    ? Math.max(titleWidth, 18 + 7.5 * longest)
    : Math.max(titleWidth, clamp(26 + 7.6 * longest, 60, 172));
  const render = (row: TableRow) =>
    NAME_COLUMNS.includes(column.id) ? (
      <Name name={text(row)} />
    ) : (
      <span class={row[column.id] === null ? 'muted' : ''}>{text(row)}</span>
    );
  const grow = !numeric && longest > 20 ? Math.min(longest, 90) : undefined;
  return {
    id: column.id,
    title: column.title,
    width: 12 * Math.ceil(width / 12),
    grow,
    narrowWidth: grow && 120,
    numeric,
    sortable: true,
    text,
    render,
  };
}

/** A column that draws each row's `startMs` and `durationMs` as a bar along `axis`. */
export function trackColumn(axis: Range, colorOf: (row: TableRow) => string): Column<TableRow> {
  const render = (row: TableRow) => {
    const startMs = Number(row.startMs);
    const place = placeOn(axis, { startMs, endMs: startMs + Number(row.durationMs) });
    return (
      <span class="track">
        <i style={{ ...place, '--color': `var(${colorOf(row)})` }} />
      </span>
    );
  };
  const title = `${formatMoment(axis.startMs)} – ${formatMoment(axis.endMs)}`;
  return { id: 'track', title, width: 200, grow: 70, text: () => '', render };
}

function narrows({ startMs, threads, focus, span, labels, where = {} }: Filter): boolean {
  return [startMs, threads, focus, span, labels, ...Object.values(where)].some((part) => part !== undefined);
}

export function Table(props: TableProps) {
  const { table, title, tools, show, adapt } = props;
  const report = useReport();
  const [search, setSearch] = useState('');
  const [sort, setSort] = useState(props.sort);
  const query = {
    session: report.session,
    table,
    filter: { ...report.filter.value, ...props.filter },
    search: search || undefined,
    sort,
    ...props.params,
  };
  const window = useWindow(
    (page, signal) => host.request('table/rows', { ...query, ...page }, signal),
    query,
    props.revision ?? report.revision,
  );
  const { columns: all = [], rows = [], count } = window.data ?? {};
  const shown =
    show?.flatMap((id) => all.filter((column) => column.id === id)) ??
    all.filter((column) => isWorthShowing(column, rows, rows.length > 0 && rows.length === count));
  // Amounts change with the filter and as the session grows; the other cells say which row it is.
  const identifying = all.filter(({ type, unit }) => type !== 'number' || !unit);
  const columns = shown.map((column) => tableColumn(report, column, rows));

  const exportAs = (format: (typeof EXPORTS)[number][0]) =>
    saveAs(`${table}.${format === 'text' ? 'txt' : format}`, (path) =>
      host.request('table/export', { ...query, format, path }),
    );
  const onSelect = (selected: TableRow[]) => {
    const current = selected.at(-1);
    if (current) props.onCurrent?.(current, all);
    props.onSelect?.(selected);
  };
  const allTools = (
    <>
      <SearchBox label="Search" value={search} onChange={setSearch} />
      {tools}
      <Spacer />
      {count !== undefined && <span class="muted">{plural(count, 'row')}</span>}
      <Menu label="Export table" choices={EXPORTS} onChoose={exportAs} />
    </>
  );
  return (
    <Pane title={title} tools={props.bare ? tools : allTools}>
      <PagedGrid
        label={props.label ?? title ?? table}
        multiple={props.multiple}
        rowClass={props.rowClass}
        onOpen={'onOpen' in props ? props.onOpen : report.open}
        keyOf={(row) => textOf(row.id) || JSON.stringify(identifying.map(({ id }) => row[id]))}
        window={window}
        columns={adapt ? adapt(columns) : columns}
        sort={sort}
        search={search}
        onSort={setSort}
        onSelect={onSelect}
        empty={
          search
            ? 'No row matches the search.'
            : (props.empty ?? (narrows(query.filter) ? 'No rows pass the filter.' : 'None were recorded.'))
        }
      />
    </Pane>
  );
}
