// The virtual list under every table and tree: only the rows on screen exist, and all of it works by keyboard.
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useState } from 'preact/hooks';
import { copyText } from '../app';
import { clamp, plural } from '../format';
import { useLatest } from '../hooks';
import { type Column, fitted, HeaderCell, type Sort, widthOf } from './grid-columns';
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

export function Grid<Row>(props: Props<Row>) {
  const { count, rowAt, keyOf, onOpen, reveal } = props;
  const id = useId();
  const latest = useLatest(props);
  const scroller = useScroller(count);
  const { first, last } = scroller;
  const { selected, select, cursorAmong, selectedAmong } = useSelection(props);
  const cursor = cursorAmong(first, last);
  const [widths, setWidths] = useState(new Map<string, number>());
  const columns = fitted(props.columns, scroller.width).map((column) => {
    const width = widths.get(column.id);
    return width === undefined ? column : { ...column, width, grow: undefined };
  });

  useLayoutEffect(() => props.onVisible?.(first, last), [first, last]);
  useLayoutEffect(() => void (props.autoFocus && scroller.element.current?.focus()), []);
  useLayoutEffect(() => scroller.show(0), [props.search, props.sort]);
  useLayoutEffect(() => {
    if (!reveal) return;
    select(reveal.index);
    scroller.show(reveal.index, true);
  }, [reveal, scroller.pageRows > 1]);

  useLayoutEffect(() => void (cursor >= 0 && scroller.show(cursor)), [scroller.pageRows]);

  const copy = () => {
    const rows = selectedAmong(first, last).map((row) => props.columns.map((column) => column.text(row)));
    const lines = [props.columns.map((column) => column.title), ...rows].map((cells) => cells.join('\t'));
    copyText(lines.join('\n'), plural(rows.length, 'row'));
  };
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.target !== event.currentTarget || count === 0 || event.altKey) return;
    const row = cursor < 0 ? undefined : rowAt(cursor);
    const command = event.ctrlKey || event.metaKey;
    const moves: Partial<Record<string, number>> = {
      ArrowDown: cursor + 1,
      ArrowUp: cursor - 1,
      PageDown: cursor + scroller.pageRows,
      PageUp: cursor - scroller.pageRows,
      Home: 0,
      End: count - 1,
    };
    const target = (row === undefined ? undefined : props.onKey?.(event.key, row, cursor)) ?? moves[event.key];
    if (target !== undefined) {
      const index = clamp(target, 0, count - 1);
      select(index, event.shiftKey ? 'extend' : command ? 'keep' : 'only');
      scroller.show(index);
    } else if (event.key === 'Enter' && row !== undefined) onOpen?.(row);
    else if (event.key === ' ') select(Math.max(0, cursor), 'toggle');
    else if (event.key === 'c' && command && selected.size > 0) copy();
    else return;
    event.preventDefault();
  };

  const renderRow = (index: number) => {
    const row = rowAt(index);
    const style = { top: scroller.topOf(index) };
    if (row === undefined) return <div key={index} class="row placeholder" style={style} />;
    const mode = (event: MouseEvent) =>
      event.shiftKey ? 'extend' : event.ctrlKey || event.metaKey ? 'toggle' : 'only';
    const onClick = (event: MouseEvent) => {
      if (event.detail > 1) return;
      select(index, mode(event));
      onSecondClick(() => latest.current.onOpen?.(row));
    };
    return (
      <div
        key={index}
        id={`${id}-${index}`}
        role="row"
        class={`row ${index === cursor ? 'cursor' : ''} ${props.rowClass?.(row) ?? ''}`}
        style={style}
        aria-rowindex={index + 2}
        aria-selected={selected.has(keyOf(row, index))}
        {...props.rowAria?.(row)}
        onClick={onClick}
      >
        {columns.map((column) => (
          <div key={column.id} role="gridcell" class={column.numeric ? 'numeric' : ''} title={column.text(row)}>
            {column.render ? column.render(row) : column.text(row)}
          </div>
        ))}
      </div>
    );
  };

  const track = ({ width, grow }: Column<Row>) => (grow ? `minmax(${width}px, ${grow}fr)` : `${width}px`);
  return (
    <div
      ref={scroller.element}
      class="grid"
      role={props.role ?? 'grid'}
      tabIndex={0}
      aria-label={props.label}
      aria-busy={props.busy}
      aria-rowcount={count + 1}
      aria-multiselectable={props.multiple}
      aria-activedescendant={cursor >= first && cursor <= last ? `${id}-${cursor}` : undefined}
      style={{ '--columns': columns.map(track).join(' '), '--least-width': `${widthOf(columns)}px` }}
      onScroll={scroller.onScroll}
      onKeyDown={onKeyDown}
    >
      <div class="header" role="row">
        {columns.map((column) => (
          <HeaderCell
            key={column.id}
            column={column}
            sort={props.sort}
            onSort={props.onSort}
            onResize={(width) => setWidths(new Map(widths).set(column.id, width))}
          />
        ))}
      </div>
      <div class="body" role="rowgroup" style={{ height: scroller.height }}>
        {indexes(first, last).map(renderRow)}
      </div>
      {count === 0 && props.children}
    </div>
  );
}
