// The columns that the stack views share.
import type { Column } from '../components/grid';
import { Icon } from '../components/icon';
import { baseName, formatShare, splitName } from '../format';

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
    width: 200,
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

export function shareColumn<W extends Weight>(
  id: W,
  total: number,
  format: (weight: number) => string,
): Column<Record<W, number>> {
  return {
    id,
    title: id === 'self' ? 'Self' : 'Total',
    width: 146,
    numeric: true,
    sortable: true,
    text: (row) => `${format(row[id])} (${formatShare(row[id], total)})`,
    render: (row) =>
      row[id] !== 0 && (
        <div class={`share ${id}`} style={{ '--share': `${(100 * row[id]) / total}%` }}>
          <span class="muted">{format(row[id])}</span>
          <span>{formatShare(row[id], total)}</span>
        </div>
      ),
  };
}

function quietColumn(id: string, title: string, width: number, text: (row: Named) => string): Column<Named> {
  return { id, title, width, grow: 1, text, render: (row) => <span class="muted">{text(row)}</span> };
}

export const moduleColumn = quietColumn('module', 'Module', 90, (row) => baseName(row.module ?? ''));
export const placeColumn = quietColumn('place', 'Source', 130, placeText);

export function functionColumns(
  order: Weight[],
  total: number,
  format: (weight: number) => string,
): Column<Named & Record<Weight, number>>[] {
  return [nameColumn(), ...order.map((id) => shareColumn(id, total, format)), moduleColumn, placeColumn];
}

export const NO_SAMPLES = 'No samples pass the filter. Widen the time range, or remove a filter above.';
