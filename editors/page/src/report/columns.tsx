// The columns that the stack views share.
import type { Column } from '../components/grid';
import { Icon } from '../components/icon';
import { baseName, formatShare, splitName, titleOf } from '../format';

interface Named {
  name: string;
  module?: string | null;
  file?: string | null;
  line?: number | null;
  user?: boolean;
  hot?: boolean;
}

type Weight = 'self' | 'total';

export function placeText({ file, line }: Pick<Named, 'file' | 'line'>): string {
  return file ? `${baseName(file)}${line ? `:${line}` : ''}` : '';
}

/** A qualified name. When room is short, its qualifier gives way first. */
export function Name({ name, user }: { name: string; user?: boolean }) {
  const [qualifier, rest] = splitName(name);
  return (
    <span class={`name ${user ? 'user' : ''}`}>
      {qualifier && <span class="qualifier">{qualifier}</span>}
      <span>{rest}</span>
    </span>
  );
}

export function nameColumn(title = 'Function'): Column<Named> {
  return {
    id: 'name',
    title,
    width: 220,
    narrowWidth: 120,
    grow: 5,
    sortable: true,
    text: (row) => row.name,
    render: (row) => (
      <>
        {row.hot && <Icon name="flame" />}
        <Name name={row.name} user={row.user} />
      </>
    ),
  };
}

/** An amount with its share, over a bar of that share. Where room is short, the amount gives way. */
export function weightColumn<Row>(
  id: string,
  title: string,
  read: (row: Row) => number,
  total: number,
  format: (weight: number) => string,
): Column<Row> {
  const text = (row: Row) => `${format(read(row))} (${formatShare(read(row), total)})`;
  const render = (row: Row) =>
    read(row) !== 0 && (
      <div class={`share ${id}`} style={{ '--share': `${(100 * read(row)) / total}%` }}>
        <span class="muted">{format(read(row))}</span>
        <span>{formatShare(read(row), total)}</span>
      </div>
    );
  const width = Math.max(146, 84 + 7.6 * format(total).length);
  return { id, title, width, narrowWidth: 76, numeric: true, text, render };
}

export function shareColumn<W extends Weight>(
  id: W,
  total: number,
  format: (weight: number) => string,
): Column<Record<W, number>> {
  return { ...weightColumn(id, titleOf(id), (row: Record<W, number>) => row[id], total, format), sortable: true };
}

export const moduleColumn: Column<Named> = {
  id: 'module',
  title: 'Module',
  width: 110,
  grow: 1,
  minor: true,
  text: (row) => baseName(row.module ?? ''),
  render: (row) => <span class="muted">{baseName(row.module ?? '')}</span>,
};

/** The file's name gives way before the line does. */
export const placeColumn: Column<Named> = {
  id: 'place',
  title: 'Source',
  width: 130,
  grow: 1.5,
  minor: true,
  text: placeText,
  render: ({ file, line }) => (
    <span class="name muted">
      <span class="qualifier">{baseName(file ?? '')}</span>
      <span>{file && line ? `:${line}` : ''}</span>
    </span>
  ),
};

export function functionColumns(
  order: Weight[],
  total: number,
  format: (weight: number) => string,
): Column<Named & Record<Weight, number>>[] {
  return [nameColumn(), ...order.map((id) => shareColumn(id, total, format)), moduleColumn, placeColumn];
}
