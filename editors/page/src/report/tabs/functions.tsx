import { useState } from 'preact/hooks';
import type { Row } from '../../../../generated/protocol';
import { copyText, host } from '../../app';
import { Button, SearchBox, Select } from '../../components/controls';
import type { GridOptions } from '../../components/grid';
import { Pane, Spacer, Split } from '../../components/layout';
import { PagedGrid, useWindow } from '../../components/paged-grid';
import { Tree } from '../../components/tree';
import { plural } from '../../format';
import type { Params } from '../../shell/client';
import { functionColumns } from '../columns';
import { useReport } from '../report';
import { CallersCallees } from './callers-callees';

type Order = NonNullable<Params<'profile/functions'>['sort']>;
type Grouping = 'module' | 'thread';

interface ListProps extends GridOptions<Row> {
  query: Params<'profile/functions'>;
  empty: string;
  onLoad: (figures: { total: number; count?: number }) => void;
  total: number;
}

const GROUPINGS = [
  ['none', 'No grouping'],
  ['module', 'By module'],
  ['thread', 'By thread'],
] as const;

/** A module or a thread is a row with no function. How many it holds is known once it is opened. */
const GROUP = { function: '', module: '', file: null, line: null, kind: 'marker', user: true, childCount: 1 } as const;

function FlatList({ query, total, onLoad, ...grid }: ListProps) {
  const report = useReport();
  const [sort, setSort] = useState<Order>({ column: 'self', descending: true });
  const window = useWindow(
    async (page, signal) => {
      const result = await host.request('profile/functions', { ...query, sort, ...page }, signal);
      onLoad(result);
      return result;
    },
    [query, sort],
    report.revision,
  );
  const columns = functionColumns(['self', 'total'], total, report.formatWeight);
  return (
    <PagedGrid
      {...grid}
      window={window}
      columns={columns}
      keyOf={(row) => row.id}
      sort={sort}
      onSort={(next) => setSort(next as Order)}
    />
  );
}

function GroupedList({ query, groupBy, total, onLoad, ...grid }: ListProps & { groupBy: Grouping }) {
  const report = useReport();
  const load = async (group: Row | undefined, offset: number, signal: AbortSignal) => {
    if (group) {
      const within = groupBy === 'module' ? { module: group.id } : { filter: { ...query.filter, threads: [group.id] } };
      const { rows, count } = await host.request('profile/functions', { ...query, ...within, offset }, signal);
      return { rows: rows.map((row) => ({ ...row, id: `${group.id} ${row.id}` })), count };
    }
    const { groups = [], total } = await host.request('profile/functions', { ...query, groupBy, limit: 0 }, signal);
    onLoad({ total });
    const named = (id: string, name: string) => (groupBy === 'thread' ? report.threadName(id) : name);
    return { rows: groups.map((one): Row => ({ ...GROUP, ...one, name: named(one.id, one.name) })) };
  };
  const columns = functionColumns(['self', 'total'], total, report.formatWeight);
  return (
    <Tree<Row>
      {...grid}
      columns={columns}
      load={load}
      query={query}
      openDepth={query.search ? 1 : 0}
      revision={report.revision}
    />
  );
}

export function Functions() {
  const report = useReport();
  const [search, setSearch] = useState('');
  const [grouping, setGrouping] = useState<Grouping | 'none'>('none');
  const [selected, setSelected] = useState<Row[]>([]);
  const [{ total, count }, setFigures] = useState<{ total: number; count?: number }>({ total: 0 });
  const examined = report.examined.value;

  const list: ListProps = {
    label: 'Functions',
    multiple: true,
    query: { ...report.scope, search: search || undefined },
    search,
    total,
    empty: search ? 'No function matches the search.' : report.noSamples,
    onLoad: setFigures,
    onOpen: (row) => row.function && report.open(row),
    onSelect: (rows) => {
      const functions = rows.filter((row) => row.function);
      setSelected(functions);
      report.examined.value = functions.at(-1) ?? examined;
    },
  };
  const none = selected.length === 0;
  const tools = (
    <>
      <SearchBox label="Search functions" value={search} onChange={setSearch} />
      <Select label="Grouping" value={grouping} choices={GROUPINGS} onChange={setGrouping} />
      <Button
        disabled={none}
        title="Keeps the samples that contain the selected functions"
        onClick={() => report.focusOn(selected)}
      >
        Focus
      </Button>
      <Button
        disabled={none}
        title="Copies the names; Ctrl+C copies whole rows"
        onClick={() => copyText(selected.map((row) => row.name).join('\n'))}
      >
        Copy
      </Button>
      <Spacer />
      <span class="muted total">
        {count !== undefined && `${plural(count, 'function')} · `}Total {report.formatWeight(total)}
      </span>
    </>
  );
  return (
    <Pane tools={tools}>
      <Split direction="row" share={0.66}>
        {grouping === 'none' ? <FlatList {...list} /> : <GroupedList key={grouping} groupBy={grouping} {...list} />}
        {examined && <CallersCallees start={examined} />}
      </Split>
    </Pane>
  );
}
