// A grid's columns: what they are, how they fit the room, and their headers.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { trackDrag } from '../hooks';

export interface Column<Row> {
  id: string;
  title: string;
  /** The cell as text, which is also what is copied. */
  text: (row: Row) => string;
  render?: (row: Row) => ComponentChildren;
  /** In pixels; with `grow`, the least width. */
  width: number;
  grow?: number;
  /** Its width where even the main columns do not fit. */
  narrowWidth?: number;
  /** Left out where room is short. */
  minor?: boolean;
  numeric?: boolean;
  sortable?: boolean;
}

export interface Sort {
  column: string;
  descending?: boolean;
}

function widthOf(columns: { width: number }[]): number {
  return columns.reduce((sum, { width }) => sum + width, 0);
}

/** Leaves out minor columns, from the left, and then narrows the others. If even that does not fit, they scroll. */
function fitted<Row>(columns: Column<Row>[], room: number): Column<Row>[] {
  if (widthOf(columns) <= room) return columns;
  const minor = columns.find((column) => column.minor);
  const narrow = columns.map((column) => ({ ...column, width: column.narrowWidth ?? column.width }));
  if (!minor) return widthOf(narrow) <= room ? narrow : columns;
  const others = columns.filter((column) => column !== minor);
  return fitted(others, room);
}

/** The columns that are shown, at the widths that fit or that the user has dragged them to. */
export function useColumns<Row>(all: Column<Row>[], room: number) {
  const [widths, setWidths] = useState(new Map<string, number>());
  const columns = fitted(all, room).map((column) => {
    const width = widths.get(column.id);
    return width === undefined ? column : { ...column, width, grow: undefined };
  });
  const tracks = columns.map(({ width, grow }) => (grow ? `minmax(${width}px, ${grow}fr)` : `${width}px`));
  return {
    columns,
    style: { '--columns': tracks.join(' '), '--least-width': `${widthOf(columns)}px` },
    resize: (id: string, width: number) => setWidths(new Map(widths).set(id, width)),
  };
}

export function cellsOf<Row>(columns: Column<Row>[], row: Row): ComponentChildren {
  return columns.map(({ id, numeric, text, render = text }) => (
    <div key={id} role="gridcell" class={numeric ? 'numeric' : ''} title={text(row)}>
      {render(row)}
    </div>
  ));
}

interface HeaderProps<Row> {
  sort?: Sort;
  onSort?: (sort: Sort) => void;
  column: Column<Row>;
  onResize: (id: string, width: number) => void;
}

export function HeaderCell<Row>({ column, sort, onSort, onResize }: HeaderProps<Row>) {
  const order = sort?.column !== column.id ? undefined : sort.descending ? 'descending' : 'ascending';
  const sortBy = () => onSort?.({ column: column.id, descending: order ? order === 'ascending' : !!column.numeric });
  const resize = (press: PointerEvent) => {
    const width = (press.currentTarget as HTMLElement).parentElement?.offsetWidth ?? column.width;
    trackDrag(press, (event) => onResize(column.id, Math.max(40, width + event.clientX - press.clientX)));
  };
  return (
    <div role="columnheader" class={column.numeric ? 'numeric' : ''} aria-sort={order} title={column.title}>
      {onSort && column.sortable ? <button onClick={sortBy}>{column.title}</button> : column.title}
      <span class="resizer" onPointerDown={resize} />
    </div>
  );
}
