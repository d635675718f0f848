// Garbage collections, and for the selected one its heaps and what it freed.
import { useState } from 'preact/hooks';
import { Button, Tabs } from '../../components/controls';
import { Facts } from '../../components/layout';
import { textOf } from '../../format';
import { useQuery } from '../../hooks';
import { SeriesChart } from '../charts';
import { type Current, DetailedTable, RowDetails } from '../details';
import { useReport } from '../report';
import { cellText, Table, type TableRow } from '../table';

/** Names the series of the heap's five parts. */
export function heapLines(ids: string[]): Record<string, string> {
  const parts = ['Gen 0', 'Gen 1', 'Gen 2', 'Large', 'Pinned'];
  return Object.fromEntries(ids.map((id, index) => [id, parts[index] ?? id]));
}

/** The rows of one collection, whatever the report's range and threads. */
function ofCollection(gc: number) {
  return { startMs: undefined, endMs: undefined, threads: undefined, focus: undefined, where: { gc } };
}

function Freed({ gc }: { gc: number }) {
  const report = useReport();
  const [current, setCurrent] = useState<TableRow>();
  const { data } = useQuery(
    'table/rows',
    { session: report.session, table: 'gcObjects', filter: ofCollection(gc) },
    report.revision,
  );
  const totals = data?.rows[0];
  const facts =
    totals &&
    data.columns.flatMap((column) =>
      column.hidden || column.id === 'gc' ? [] : [[column.title, cellText(report, column, totals)] as const],
    );
  const openType = () => report.showType(textOf(current?.type));
  return (
    <>
      {facts && (
        <div class="inline">
          <Facts facts={facts} />
        </div>
      )}
      <Table
        table="gcFreed"
        filter={ofCollection(gc)}
        show={['type', 'function', 'objects', 'bytes', 'accuracy']}
        tools={
          <Button disabled={!current} onClick={openType}>
            Allocations of this type
          </Button>
        }
        onCurrent={setCurrent}
        empty="This collection freed none of the recorded objects."
      />
    </>
  );
}

function CollectionDetails(current: Current) {
  const report = useReport();
  const [part, setPart] = useState('details');
  const gc = Number(current.row.gc);
  const parts = (
    [
      ['details', 'Details'],
      ['gcHeaps', 'Heaps'],
      ['gcFreed', 'Freed objects'],
    ] as const
  ).filter(([id]) => id === 'details' || report.hasTable(id));
  return (
    <>
      <Tabs label="This collection" value={part} choices={parts} onChange={setPart} />
      {part === 'details' && <RowDetails {...current} />}
      {part === 'gcHeaps' && <Table bare table="gcHeaps" filter={ofCollection(gc)} onOpen={undefined} />}
      {part === 'gcFreed' && <Freed gc={gc} />}
    </>
  );
}

export function Collections() {
  const lines = heapLines(['gc/gen0', 'gc/gen1', 'gc/gen2', 'gc/loh', 'gc/poh']);
  return (
    <>
      <SeriesChart title="Heap after each collection" kind="stack" lines={lines} height={84} />
      <DetailedTable table="gcs" details={(current) => <CollectionDetails {...current} />} />
    </>
  );
}
