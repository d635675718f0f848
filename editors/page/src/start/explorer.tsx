// Finding what to open: a saved session, slices, or any file.
import { useEffect, useState } from 'preact/hooks';
import { attempt, host, navigate, stored } from '../app';
import { Checklist } from '../components/checklist';
import { Button, Popup, SearchBox } from '../components/controls';
import { type Column, Grid, type Sort } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { pickPath } from '../components/path-picker';
import { Status } from '../components/status';
import { type Tag, TagFilter, tagsByKey, tagsOf, tagText } from '../components/tags';
import { formatCount } from '../format';
import { useLoad, useQuery, useTick } from '../hooks';
import { originName } from '../sessions';
import type { Origin } from '../shell/editor-protocol';
import { askForFleetSlices } from './fleet-dialog';
import { boundsOf, type Period, PeriodFields, PeriodSelect } from './period';
import { SessionActions } from './session-actions';
import { type Saved, sessionColumns, sorted } from './session-list';

const REFRESH_MS = 5000;
const MOST_LISTED = 1000;

const layout = stored('explorer', { columns: ['name', 'startedAt', 'durationMs', 'tools', 'tags'] });

function ColumnChooser({ columns }: { columns: Column<Saved>[] }) {
  const choices = columns.slice(1).map(({ id, title }) => [id, title] as const);
  const choose = (columns: string[]) => (layout.value = { columns });
  return (
    <Popup label="Columns">
      {() => <Checklist choices={choices} chosen={layout.value.columns} onChange={choose} />}
    </Popup>
  );
}

/** A tag stays a choice when the filter hides its sessions. */
function useTagsSeen(sessions: Saved[]): Tag[] {
  const [seen] = useState(new Map<string, Tag>());
  for (const tag of sessions.flatMap((session) => tagsOf(session.tags))) seen.set(tagText(tag), tag);
  return [...seen.values()].sort();
}

function Heading({ compareWith, open }: { compareWith?: Origin; open: (origin: Origin) => void }) {
  const hasFleet = useQuery('workspace/info', {}).data?.hasFleet;
  const openChosen = (choose: () => Promise<Origin | null | undefined>) =>
    attempt(async () => {
      const origin = await choose();
      if (origin) open(origin);
    });
  const pickFile = () => pickPath({ mode: 'open', title: 'Open a trace file or a session folder' });
  return (
    <>
      <div class="heading">
        <h2>Sessions</h2>
        <Spacer />
        {hasFleet && <Button onClick={() => openChosen(askForFleetSlices)}>Fleet…</Button>}
        <Button icon="folder" onClick={() => openChosen(pickFile)}>
          Open a file…
        </Button>
      </div>
      {compareWith && (
        <div class="banner asking">
          Open the baseline to compare <b>{originName(compareWith)}</b> with.{' '}
          <Button onClick={() => navigate({ view: 'start' })}>Cancel</Button>
        </div>
      )}
    </>
  );
}

export function Explorer({ compareWith, tag }: { compareWith?: Origin; tag?: Tag }) {
  const [search, setSearch] = useState('');
  const [period, setPeriod] = useState<Period>({ hours: 'any' });
  const [tags, setTags] = useState(tag ? [tag] : []);
  const [sort, setSort] = useState<Sort>({ column: 'startedAt', descending: true });
  const [paths, setPaths] = useState<string[]>([]);
  const [changes, setChanges] = useState(0);
  const refresh = () => setChanges((old) => old + 1);
  useEffect(() => host.on('session/didStop', refresh), []);

  const choice = () => ({ ...boundsOf(period), tags: tagsByKey(tags) });
  const loaded = useLoad(
    (signal) => host.request('session/list', { ...choice(), search, limit: MOST_LISTED }, signal),
    [search, period, tags],
    `${changes} ${useTick(REFRESH_MS)}`,
  );
  const { sessions = [], count = 0 } = loaded.data ?? {};
  const narrowed = search !== '' || period.hours !== 'any' || tags.length > 0;
  const columns = sessionColumns(sessions, (clicked) => setTags([clicked]));
  const others = sessions.filter(({ path }) => path !== compareWith);
  const rows = sorted(others, columns, sort);
  const open = (path: Origin) =>
    navigate(compareWith ? { view: 'compare', baseline: path, candidate: compareWith } : { view: 'report', path });

  const tools = (
    <>
      <SearchBox label="Search sessions" value={search} onChange={setSearch} />
      <PeriodSelect value={period} onChange={setPeriod} />
      <TagFilter label="Tags" noun="tag" choices={useTagsSeen(sessions)} chosen={tags} onChange={setTags} />
      <Spacer />
      {count > sessions.length && (
        <span class="muted">
          The newest {formatCount(sessions.length)} of {formatCount(count)}
        </span>
      )}
      {rows.some((row) => row.tags.watch) && (
        <Button
          title="Opens the slices of `diaghost watch` that have this time range and these tags as one session"
          onClick={() => open({ from: 'workspace', ...choice() })}
        >
          Open as one
        </Button>
      )}
      <ColumnChooser columns={columns} />
    </>
  );
  return (
    <section class="pane explorer" aria-label="Sessions">
      <Heading compareWith={compareWith} open={open} />
      <Pane tools={tools}>
        <PeriodFields value={period} onChange={setPeriod} />
        <Grid<Saved>
          label="Sessions"
          multiple
          columns={columns.filter(({ id }) => layout.value.columns.includes(id))}
          count={rows.length}
          rowAt={(index) => rows[index]}
          keyOf={(row) => row.path}
          sort={sort}
          search={search}
          onSort={setSort}
          onSelect={(selected) => setPaths(selected.map((row) => row.path))}
          onOpen={(row) => open(row.path)}
        >
          <Status of={loaded}>
            {narrowed ? 'No session matches.' : 'No sessions yet. Record a program, or open a trace from any profiler.'}
          </Status>
        </Grid>
      </Pane>
      {rows.length > 0 && !compareWith && (
        <SessionActions selected={rows.filter((row) => paths.includes(row.path))} onChanged={refresh} />
      )}
    </section>
  );
}
