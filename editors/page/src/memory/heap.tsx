// What the views of a heap share.
import type { HeapKind } from '../../../generated/protocol';
import type { Column } from '../components/grid';
import { formatCount, formatValue, withSign } from '../format';

/** One snapshot or dump, as the first params of a request. */
export interface Heap {
  session: string;
  snapshot: string;
}

/** A heap with what tells it from one that has replaced it, as a new dump does. */
export interface HeapProps {
  heap: Heap;
  version: unknown;
}

export const DUMP = 'dump';

export function formatBytes(bytes: number): string {
  return formatValue(bytes, 'bytes');
}

/** A type's name without its namespaces, where room is short. */
export function shortName(name: string): string {
  return name.replace(/\b(\w+\.)+(?=\w)/g, '');
}

export function NodeName({ name, kind }: { name: string; kind: HeapKind }) {
  return <span class={kind === 'object' ? '' : 'heap-root'}>{name}</span>;
}

export function numberColumn<Row>(
  title: string,
  read: (row: Row) => number | undefined,
  format = formatCount,
): Column<Row> {
  const text = (row: Row) => {
    const value = read(row);
    return value === undefined ? '' : format(value);
  };
  return { id: title, title, width: 96, narrowWidth: 80, numeric: true, text };
}

/** More memory is worse. */
export function changeCell<Row>(
  read: (row: Row) => number,
  format: (size: number) => string,
): Pick<Column<Row>, 'text' | 'render'> {
  const text = (row: Row) => withSign(read(row), format);
  const render = (row: Row) => (
    <span class={read(row) > 0 ? 'worse' : read(row) < 0 ? 'better' : 'muted'}>{text(row)}</span>
  );
  return { text, render };
}
