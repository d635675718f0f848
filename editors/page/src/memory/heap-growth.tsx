// The heap's part of a comparison: the last snapshots of two sessions, type by type.
import type { HeapGrowth as Growth } from '../../../generated/protocol';
import { host } from '../app';
import { compareScope, type Sides } from '../compare/sides';
import type { Column } from '../components/grid';
import { Pane } from '../components/layout';
import { PagedGrid, useWindow } from '../components/paged-grid';
import { formatCount, withSign } from '../format';
import { changeCell, formatBytes, numberColumn } from './heap';

type Row = Growth['types'][number];

function changeColumn(title: string, read: (row: Row) => number, format: (size: number) => string): Column<Row> {
  return { id: title, title, width: 116, numeric: true, ...changeCell(read, format) };
}

const COLUMNS: Column<Row>[] = [
  { id: 'type', title: 'Type', width: 240, grow: 1, text: (row) => row.type },
  changeColumn('Growth', (row) => row.growthBytes, formatBytes),
  changeColumn('Count change', (row) => row.countDelta, formatCount),
  changeColumn('Size change', (row) => row.bytesDelta, formatBytes),
  numberColumn('Baseline', (row) => row.baselineCount),
  numberColumn('Candidate', (row) => row.candidateCount),
  { id: 'module', title: 'Module', width: 190, text: (row) => row.module },
];

export function HeapGrowth(sides: Sides) {
  const query = compareScope(sides);
  const window = useWindow(async (page, signal) => {
    const { heap } = await host.request('session/compare', { ...query, ...page }, signal);
    return { ...heap, rows: heap?.types ?? [], count: heap?.count ?? 0 };
  }, query);
  const { baselineBytes = 0, candidateBytes = 0 } = window.data ?? {};
  const total = (
    <span class="muted">
      Heap {formatBytes(baselineBytes)} → {formatBytes(candidateBytes)} (
      {withSign(candidateBytes - baselineBytes, formatBytes)})
    </span>
  );
  return (
    <Pane tools={total}>
      <PagedGrid label="Heap growth" multiple window={window} columns={COLUMNS} empty="The two heaps hold the same." />
    </Pane>
  );
}
