// Requests, database commands and spans. Selecting one filters the stack views to the work done for it.
import { useState } from 'preact/hooks';
import { host } from '../../app';
import { Button, Select } from '../../components/controls';
import type { Column, Sort } from '../../components/grid';
import { Pane, Split } from '../../components/layout';
import { Tree } from '../../components/tree';
import { formatDuration, formatMoment, textOf } from '../../format';
import { type Current, RowDetails } from '../details';
import { useReport } from '../report';
import { Table, type TableColumn, type TableRow, trackColumn } from '../table';

interface Span {
  id: string;
  childCount: number;
  row: TableRow;
}

const KINDS = [
  ['all', 'All kinds'],
  ['http', 'HTTP requests'],
  ['db', 'Database commands'],
  ['span', 'Other spans'],
] as const;
const DEPTHS = [
  ['all', 'Every span'],
  ['roots', 'Top-level spans'],
] as const;
const ORDERS = [
  ['startMs', 'By time'],
  ['durationMs', 'By duration'],
] as const;

function colorOf(row: TableRow): string {
  if (/^(5\d\d|error)/i.test(textOf(row.status))) return '--series-4';
  return row.kind === 'http' ? '--series-0' : row.kind === 'db' ? '--series-1' : '--series-3';
}

/** One span with everything below it, as a waterfall. */
function Waterfall({ root, onCurrent }: { root: TableRow; onCurrent: (row: TableRow) => void }) {
  const report = useReport();
  const [order, setOrder] = useState<(typeof ORDERS)[number][0]>('startMs');
  const sort: Sort = { column: order, descending: order === 'durationMs' };
  const toSpan = (row: TableRow): Span => ({ id: textOf(row.id), childCount: Number(row.childCount), row });
  const children = async (parent: string, offset: number, signal: AbortSignal) => {
    const query = { session: report.session, table: 'spans', filter: { where: { parent } }, sort, offset };
    const { rows, count } = await host.request('table/rows', query, signal);
    return { rows: rows.map(toSpan), count };
  };
  const load = (span: Span | undefined, offset: number, signal: AbortSignal) =>
    span ? children(span.id, offset, signal) : Promise.resolve({ rows: [toSpan(root)] });

  const startMs = Number(root.startMs);
  const track = trackColumn({ startMs, endMs: startMs + Number(root.durationMs) }, colorOf);
  const columns: Column<Span>[] = [
    { id: 'name', title: 'Span', width: 200, grow: 90, text: ({ row }) => textOf(row.name) },
    { id: 'start', title: 'Start', width: 84, numeric: true, text: ({ row }) => formatMoment(Number(row.startMs)) },
    {
      id: 'duration',
      title: 'Duration',
      width: 84,
      numeric: true,
      text: ({ row }) => formatDuration(Number(row.durationMs)),
    },
    { ...track, width: 140, text: () => '', render: ({ row }) => track.render?.(row) },
  ];
  const tools = (
    <>
      <Select label="Order" value={order} choices={ORDERS} onChange={setOrder} />
      {report.metric && (
        <Button icon="flame" onClick={() => report.showStacks({})}>
          Work done for this span
        </Button>
      )}
    </>
  );
  return (
    <Pane tools={tools}>
      <Tree<Span>
        label="Nested spans"
        columns={columns}
        load={load}
        query={[root.id, order]}
        revision={report.revision}
        openDepth={3}
        onSelect={([span]) => span && onCurrent(span.row)}
        onOpen={({ row }) => report.open(row)}
      />
    </Pane>
  );
}

export function Activities() {
  const report = useReport();
  const [kind, setKind] = useState<(typeof KINDS)[number][0]>('all');
  const [depth, setDepth] = useState<(typeof DEPTHS)[number][0]>('all');
  const [chosen, setChosen] = useState<Current & { root: TableRow }>();
  const choose = (root: TableRow, row: TableRow, columns: TableColumn[]) => {
    setChosen({ root, row, columns });
    report.names.set(`span ${textOf(row.id)}`, textOf(row.name));
    report.change({ span: textOf(row.id) });
  };
  const where = { ...(kind !== 'all' && { kind }), ...(depth === 'roots' && { parent: '' }) };
  const tools = (
    <>
      <Select label="Kind" value={kind} choices={KINDS} onChange={setKind} />
      <Select label="Nesting" value={depth} choices={DEPTHS} onChange={setDepth} />
    </>
  );
  return (
    <Split direction="column" share={0.5}>
      <Table
        table="spans"
        filter={{ span: undefined, where }}
        tools={tools}
        show={['name', 'kind', 'direction', 'status', 'startMs', 'durationMs']}
        adapt={(columns) => [...columns, trackColumn(report.axis, colorOf)]}
        onCurrent={(row, columns) => choose(row, row, columns)}
        onOpen={(row) => (report.metric ? report.showStacks({}) : report.open(row))}
      />
      {chosen && (
        <Split direction="row" share={0.55}>
          <Waterfall root={chosen.root} onCurrent={(row) => choose(chosen.root, row, chosen.columns)} />
          <RowDetails {...chosen} direction="column" />
        </Split>
      )}
    </Split>
  );
}
