// The columns that the stack views share.
import type { Column } from '../components/grid';
import { Icon } from '../components/icon';
import { baseName, formatShare } from '../format';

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

export function nameColumn(title = 'Function'): Column<Named> {
  return {
    id: 'name',
    title,
    width: 180,
    grow: 4,
    text: (row) => row.name,
    render: (row) => (
      <>
        {row.hot && <Icon name="flame" />}
        <span class={row.user === false ? 'muted' : ''}>{row.name}</span>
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

function quietColumn(id: string, title: string, text: (row: Named) => string): Column<Named> {
  return { id, title, width: 90, grow: 1, text, render: (row) => <span class="muted">{text(row)}</span> };
}

export const moduleColumn = quietColumn('module', 'Module', (row) => baseName(row.module ?? ''));
export const placeColumn = quietColumn('place', 'Source', placeText);

export function functionColumns(
  order: Weight[],
  total: number,
  format: (weight: number) => string,
): Column<Named & Record<Weight, number>>[] {
  return [nameColumn(), ...order.map((id) => shareColumn(id, total, format)), moduleColumn, placeColumn];
}

export const NO_SAMPLES = 'No samples pass the filter. Widen the time range, or remove a filter above.';
