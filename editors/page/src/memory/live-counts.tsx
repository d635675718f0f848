import { useState } from 'preact/hooks';
import { Button, SearchBox } from '../components/controls';
import { type Column, Grid } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { Status } from '../components/status';
import { formatCount, matches, plural } from '../format';
import { useLoad } from '../hooks';
import { host } from '../app';
import type { Result } from '../shell/client';
import { changeCell, formatBytes, numberColumn } from './heap';

type Counts = Result<'heap/liveCounts'>;
type Row = Counts['rows'][number];

/** Each count holds the program for a collection, so all types come at once and the search stays in the page. */
export function LiveCounts({ session }: { session: string }) {
  const [search, setSearch] = useState('');
  const [round, setRound] = useState<{ number: number; before?: Map<string, number> }>({ number: 0 });
  const counts = useLoad(
    (signal) => host.request('heap/liveCounts', { session, limit: 100_000 }, signal),
    round.number,
  );
  const rows = counts.data?.rows.filter((row) => matches(search, row.type)) ?? [];
  const { before } = round;

  const columns: Column<Row>[] = [
    { id: 'type', title: 'Type', width: 240, grow: 1, text: (row) => row.type },
    numberColumn('Count', (row) => row.count),
    numberColumn('Size', (row) => row.bytes, formatBytes),
  ];
  if (before) {
    const change = changeCell<Row>((row) => row.count - (before.get(row.id) ?? 0), formatCount);
    columns.push({ id: 'change', title: 'Since the last count', width: 150, numeric: true, ...change });
  }
  const again = () =>
    setRound({ number: round.number + 1, before: new Map(counts.data?.rows.map((row) => [row.id, row.count])) });
  const tools = (
    <>
      <SearchBox label="Search types" value={search} onChange={setSearch} />
      <Button onClick={again} disabled={counts.loading}>
        Count again
      </Button>
      <Spacer />
      {counts.data && (
        <span class="muted">
          {plural(counts.data.objects, 'object')}, {formatBytes(counts.data.bytes)}
        </span>
      )}
    </>
  );
  return (
    <Pane tools={tools}>
      <Grid
        label="Live counts"
        columns={columns}
        count={rows.length}
        rowAt={(index) => rows[index]}
        keyOf={(row) => row.id}
        search={search}
        busy={counts.loading}
      >
        <Status of={counts}>No type matches.</Status>
      </Grid>
    </Pane>
  );
}
