// The virtual list under every table and tree: only the rows on screen exist, and all of it works by keyboard.
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect } from 'preact/hooks';
import { copyText } from '../app';
import { clamp, plural } from '../format';
import { useLatest } from '../hooks';
import { cellsOf, type Column, HeaderCell, type Sort, useColumns } from './grid-columns';
import { useScroller } from './grid-scroller';
import { indexes, type Rows, useSelection } from './grid-selection';

export type { Column, Sort };

/** What a table or tree passes on to its grid. */
export interface GridOptions<Row> extends Pick<Rows<Row>, 'multiple' | 'onSelect'> {
  label: string;
  /** Enter or a double click. */
  onOpen?: (row: Row) => void;
  rowClass?: (row: Row) => string | undefined;
  autoFocus?: boolean;
  /** A new search, like a new sort, starts from the top. */
  search?: string;
}

interface Props<Row> extends GridOptions<Row>, Rows<Row> {
  columns: Column<Row>[];
  role?: 'grid' | 'treegrid';
  rowAria?: (row: Row) => { 'aria-level': number; 'aria-expanded'?: boolean };
  sort?: Sort;
  onSort?: (sort: Sort) => void;
  onVisible?: (first: number, last: number) => void;
  /** Sees a key first. It returns the row to move to if it took the key. */
  onKey?: (key: string, row: Row, index: number) => number | undefined;
  /** Each new object puts the cursor on that row, in the middle of the screen. */
  reveal?: { index: number };
  busy?: boolean;
  /** Shown in place of rows. */
  children?: ComponentChildren;
}

/** A first click can open a pane over its own row, so the double click is awaited wherever it lands. */
function onSecondClick(action: () => void): void {
  const abort = new AbortController();
  const { signal } = abort;
  document.addEventListener('dblclick', action, { signal, once: true });
  document.addEventListener('mousedown', (event) => event.detail < 2 && abort.abort(), { signal });
}

/** The row that a key leads to. */
function targetOf(key: string, cursor: number, pageRows: number, count: number): number | undefined {
  const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: pageRows, PageUp: -pageRows, Home: -count, End: count }[key];
  return steps === undefined ? undefined : cursor + steps;
}

function copyRows<Row>(columns: Column<Row>[], rows: Row[]): void {
  const lines = [columns.map(({ title }) => title), ...rows.map((row) => columns.map(({ text }) => text(row)))];
  copyText(lines.map((cells) => cells.join('\t')).join('\n'), plural(rows.length, 'row'));
}

/** Moves the cursor and the screen together, as the keys and the props ask. */
function useNavigation<Row>(props: Props<Row>) {
  const { count, reveal } = props;
  const scroller = useScroller(count);
  const { first, last, pageRows } = scroller;
  const { selected, select, cursorAmong, selectedAmong } = useSelection(props);
  const cursor = cursorAmong(first, last);

  useLayoutEffect(() => props.onVisible?.(first, last), [first, last]);
  useLayoutEffect(() => void (props.autoFocus && scroller.element.current?.focus()), []);
  useLayoutEffect(() => scroller.show(0), [props.search, props.sort]);
  useLayoutEffect(() => {
    if (!reveal) return;
    select(reveal.index);
    scroller.show(reveal.index, true);
  }, [reveal, pageRows > 1]);
  useLayoutEffect(() => void (cursor >= 0 && scroller.show(cursor)), [pageRows]);

  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== event.currentTarget || count === 0 || event.altKey) return;
    const { key } = event;
    const row = cursor < 0 ? undefined : props.rowAt(cursor);
    const command = event.ctrlKey || event.metaKey;
    const taken = row === undefined ? undefined : props.onKey?.(key, row, cursor);
    const target = taken ?? targetOf(key, cursor, pageRows, count);
    if (target !== undefined) {
      const index = clamp(target, 0, count - 1);
      select(index, event.shiftKey ? 'extend' : command ? 'keep' : 'only');
      scroller.show(index);
    } else if (key === 'Enter' && row !== undefined) props.onOpen?.(row);
    else if (key === ' ') select(Math.max(0, cursor), 'toggle');
    else if (key === 'c' && command && selected.size > 0) copyRows(props.columns, selectedAmong(first, last));
    else return;
    event.preventDefault();
  };
  return { scroller, cursor, selected, select, onKeyDown };
}

export function Grid<Row>(props: Props<Row>) {
  const id = useId();
  const latest = useLatest(props);
  const { scroller, cursor, selected, select, onKeyDown } = useNavigation(props);
  const { first, last } = scroller;
  const { columns, style, resize } = useColumns(props.columns, scroller.width);

  const renderRow = (index: number) => {
    const row = props.rowAt(index);
    const place = { top: scroller.topOf(index) };
    if (row === undefined) return <div key={index} class="row placeholder" style={place} />;
    const onClick = (event: MouseEvent) => {
      if (event.detail > 1) return;
      select(index, event.shiftKey ? 'extend' : event.ctrlKey || event.metaKey ? 'toggle' : 'only');
      onSecondClick(() => latest.current.onOpen?.(row));
    };
    return (
      <div
        key={index}
        id={`${id}-${index}`}
        role="row"
        class={`row ${index === cursor ? 'cursor' : ''} ${props.rowClass?.(row) ?? ''}`}
        style={place}
        aria-rowindex={index + 2}
        aria-selected={selected.has(props.keyOf(row, index))}
        {...props.rowAria?.(row)}
        onClick={onClick}
      >
        {cellsOf(columns, row)}
      </div>
    );
  };
  return (
    <div
      ref={scroller.element}
      class="grid"
      role={props.role ?? 'grid'}
      tabIndex={0}
      aria-label={props.label}
      aria-busy={props.busy}
      aria-rowcount={props.count + 1}
      aria-multiselectable={props.multiple}
      aria-activedescendant={cursor >= first && cursor <= last ? `${id}-${cursor}` : undefined}
      style={style}
      onScroll={scroller.onScroll}
      onKeyDown={onKeyDown}
    >
      <div class="header" role="row">
        {columns.map((column) => (
          <HeaderCell key={column.id} column={column} sort={props.sort} onSort={props.onSort} onResize={resize} />
        ))}
      </div>
      <div class="body" role="rowgroup" style={{ height: scroller.height }}>
        {indexes(first, last).map(renderRow)}
      </div>
      {props.count === 0 && props.children}
    </div>
  );
}
