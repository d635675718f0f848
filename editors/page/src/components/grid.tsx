// The virtual list under every table and tree: only the rows on screen exist, and all of it works by keyboard.
import type { ComponentChildren } from 'preact';
import { useId, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { copyText } from '../app';
import { clamp } from '../format';
import { trackDrag, useLatest, useSize } from '../hooks';

const ROW_HEIGHT = 24;
const HEADER_HEIGHT = 28;
/** Browsers cap an element's height, so beyond this one pixel of scrolling moves the rows by several. */
const TALLEST = 8_000_000;
const MOST_SEARCHED = 5000;

export interface Column<Row> {
  id: string;
  title: string;
  /** The cell as text, which is also what is copied. */
  text: (row: Row) => string;
  render?: (row: Row) => ComponentChildren;
  /** In pixels; with `grow`, the least width. */
  width: number;
  grow?: number;
  numeric?: boolean;
  sortable?: boolean;
}

export interface Sort {
  column: string;
  descending?: boolean;
}

/** What a table or tree passes on to its grid. */
export interface GridOptions<Row> {
  label: string;
  /** Enter or a double click. */
  onOpen?: (row: Row) => void;
  /** The selected rows, the one at the cursor last. */
  onSelect?: (rows: Row[]) => void;
  multiple?: boolean;
  rowClass?: (row: Row) => string | undefined;
  autoFocus?: boolean;
}

interface Props<Row> extends GridOptions<Row> {
  columns: Column<Row>[];
  count: number;
  /** Undefined for a row that is not loaded yet. */
  rowAt: (index: number) => Row | undefined;
  keyOf: (row: Row, index: number) => string;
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

interface HeaderProps<Row> extends Pick<Props<Row>, 'sort' | 'onSort'> {
  column: Column<Row>;
  onResize: (width: number) => void;
}

function HeaderCell<Row>({ column, sort, onSort, onResize }: HeaderProps<Row>) {
  const order = sort?.column !== column.id ? undefined : sort.descending ? 'descending' : 'ascending';
  const sortBy = () => onSort?.({ column: column.id, descending: order ? order === 'ascending' : !!column.numeric });
  const resize = (press: PointerEvent) => {
    const width = (press.currentTarget as HTMLElement).parentElement?.offsetWidth ?? column.width;
    trackDrag(press, (event) => onResize(Math.max(40, width + event.clientX - press.clientX)));
  };
  return (
    <div role="columnheader" class={column.numeric ? 'numeric' : ''} aria-sort={order} title={column.title}>
      {onSort && column.sortable ? <button onClick={sortBy}>{column.title}</button> : column.title}
      <span class="resizer" onPointerDown={resize} />
    </div>
  );
}

function useScroller(count: number) {
  const element = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const viewHeight = Math.max(ROW_HEIGHT, useSize(element).height - HEADER_HEIGHT);
  const height = Math.min(count * ROW_HEIGHT, TALLEST);
  const scale = height < TALLEST ? 1 : (count * ROW_HEIGHT - viewHeight) / (height - viewHeight);
  const scrollTop = clamp(scrolled, 0, Math.max(0, height - viewHeight));
  const top = scrollTop * scale;
  const scrollTo = (to: number) => {
    element.current?.scrollTo({ top: to });
    setScrolled(element.current?.scrollTop ?? 0);
  };
  return {
    element,
    height,
    first: Math.floor(top / ROW_HEIGHT),
    last: Math.min(count - 1, Math.floor((top + viewHeight) / ROW_HEIGHT)),
    pageRows: Math.max(1, Math.floor(viewHeight / ROW_HEIGHT) - 1),
    topOf: (index: number) => scrollTop + index * ROW_HEIGHT - top,
    onScroll: () => setScrolled(element.current?.scrollTop ?? 0),
    show(index: number, centred = false) {
      const y = index * ROW_HEIGHT;
      if (y >= top && y + ROW_HEIGHT <= top + viewHeight) return;
      if (centred) scrollTo((y - ROW_HEIGHT * Math.floor(viewHeight / ROW_HEIGHT / 2)) / scale);
      else scrollTo(y < top ? Math.floor(y / scale) : Math.ceil((y + ROW_HEIGHT - viewHeight) / scale));
    },
  };
}

function indexes(from: number, to: number): number[] {
  return Array.from({ length: Math.max(0, to - from + 1) }, (_, offset) => from + offset);
}

type SelectMode = 'only' | 'extend' | 'toggle' | 'keep';

/** The selection is a set of keys, so that it stays on its rows when they are sorted or filtered. */
function useSelection<Row>({ count, rowAt, keyOf, multiple, onSelect }: Props<Row>) {
  const [position, setPosition] = useState({ index: -1, anchor: 0, key: '', pending: false });
  const [selected, setSelected] = useState(new Map<string, Row>());
  const entry = (index: number): [string, Row][] => {
    const row = rowAt(index);
    return row === undefined ? [] : [[keyOf(row, index), row]];
  };
  const select = (index: number, wanted: SelectMode = 'only') => {
    const mode = multiple ? wanted : 'only';
    const key = entry(index)[0]?.[0];
    const anchor = mode === 'extend' ? position.anchor : index;
    setPosition({ index, anchor, key: key ?? '', pending: key === undefined && mode === 'only' });
    if (key === undefined || mode === 'keep') return;
    const span = anchor <= index ? indexes(anchor, index) : indexes(index, anchor).reverse();
    const next = new Map([...(mode === 'toggle' ? selected : []), ...span.flatMap(entry)]);
    if (mode === 'toggle' && selected.has(key)) next.delete(key);
    setSelected(next);
    onSelect?.([...next.values()]);
  };

  // A jump can land on a row that is still loading.
  const arrived = position.pending && rowAt(position.index) !== undefined;
  useLayoutEffect(() => void (arrived && select(position.index)), [arrived]);

  const hasCursor = (index: number) => entry(index)[0]?.[0] === position.key;
  /** The cursor follows its row, which in a long list is looked for only on screen. */
  const cursorAmong = (first: number, last: number) => {
    if (position.key === '' || hasCursor(position.index)) return position.index;
    const searched = count <= MOST_SEARCHED ? indexes(0, count - 1) : indexes(first, last);
    return searched.find(hasCursor) ?? Math.min(position.index, count - 1);
  };
  return { selected, select, cursorAmong };
}

/** A first click can open a pane over its own row, so the double click is awaited wherever it lands. */
function onSecondClick(action: () => void): void {
  const abort = new AbortController();
  const { signal } = abort;
  document.addEventListener('dblclick', action, { signal, once: true });
  document.addEventListener('mousedown', (event) => event.detail < 2 && abort.abort(), { signal });
}

export function Grid<Row>(props: Props<Row>) {
  const { columns, count, rowAt, keyOf, onOpen, reveal } = props;
  const id = useId();
  const latest = useLatest(props);
  const scroller = useScroller(count);
  const { first, last } = scroller;
  const { selected, select, cursorAmong } = useSelection(props);
  const cursor = cursorAmong(first, last);
  const [widths, setWidths] = useState(new Map<string, number>());

  useLayoutEffect(() => props.onVisible?.(first, last), [first, last]);
  useLayoutEffect(() => void (props.autoFocus && scroller.element.current?.focus()), []);
  useLayoutEffect(() => {
    if (!reveal) return;
    select(reveal.index);
    scroller.show(reveal.index, true);
  }, [reveal, scroller.pageRows > 1]);

  useLayoutEffect(() => void (cursor >= 0 && scroller.show(cursor)), [scroller.pageRows]);

  const copy = () => {
    const rows = [...selected.values()].map((row) => columns.map((column) => column.text(row)));
    copyText([columns.map((column) => column.title), ...rows].map((cells) => cells.join('\t')).join('\n'));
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

  const track = ({ id, width, grow }: Column<Row>) =>
    grow && !widths.has(id) ? `minmax(${width}px, ${grow}fr)` : `${widths.get(id) ?? width}px`;
  const leastWidth = columns.reduce((sum, column) => sum + (widths.get(column.id) ?? column.width), 0);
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
      style={{ '--columns': columns.map(track).join(' '), '--least-width': `${leastWidth}px` }}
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
