// The saved sessions: find, open, compare, annotate, export and delete.
import { useEffect, useState } from 'preact/hooks';
import { announce, attempt, host, navigate, stored } from '../app';
import { Button, Checkbox, Chip, Field, Popup, SearchBox, Select } from '../components/controls';
import { confirm } from '../components/dialog';
import { type Column, Grid, type Sort } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { pickPath } from '../components/path-picker';
import { Status } from '../components/status';
import { baseName, formatCount, plural } from '../format';
import { useLoad, useTick } from '../hooks';
import { ExportMenu } from '../report/export-menu';
import { Notes } from '../report/notes';
import { sessionName } from '../report/report-screen';
import {
  type Criteria,
  PERIODS,
  type Saved,
  type SessionColumn,
  sessionColumns,
  selectionOf,
  sorted,
  type Tag,
} from './session-list';

const REFRESH_MS = 5000;
const MOST_LISTED = 1000;

const layout = stored('explorer', { columns: ['name', 'startedAt', 'durationMs', 'tools', 'tags'] });

function ColumnChooser({ columns }: { columns: Column<Saved>[] }) {
  const shown = layout.value.columns;
  const toggle = (id: string, on: boolean) =>
    (layout.value = { columns: on ? [...shown, id] : shown.filter((other) => other !== id) });
  return (
    <Popup label="Columns">
      {() =>
        columns
          .slice(1)
          .map(({ id, title }) => (
            <Checkbox key={id} label={title} value={shown.includes(id)} onChange={(on) => toggle(id, on)} />
          ))
      }
    </Popup>
  );
}

interface FiltersProps {
  criteria: Criteria;
  onChange: (changes: Partial<Criteria>) => void;
}

function TagChooser({ sessions, criteria: { tags }, onChange }: FiltersProps & { sessions: Saved[] }) {
  const text = (tag: Tag) => tag.join('=');
  // A tag stays a choice when the filter hides its sessions.
  const [all] = useState(new Map<string, Tag>());
  for (const tag of sessions.flatMap((session) => Object.entries(session.tags))) all.set(text(tag), tag);
  const without = (tag: Tag) => tags.filter((other) => text(other) !== text(tag));
  return (
    <>
      {all.size > 0 && (
        <Popup label="Tags">
          {() =>
            [...all]
              .sort()
              .map(([label, tag]) => (
                <Checkbox
                  key={label}
                  label={label}
                  value={without(tag).length < tags.length}
                  onChange={(on) => onChange({ tags: on ? [...tags, tag] : without(tag) })}
                />
              ))
          }
        </Popup>
      )}
      {tags.map((tag) => (
        <Chip key={text(tag)} title="Remove this tag" onRemove={() => onChange({ tags: without(tag) })}>
          {text(tag)}
        </Chip>
      ))}
    </>
  );
}

function openSlices(criteria: Criteria): void {
  attempt(async () => {
    const { session } = await host.request('session/openRange', selectionOf(criteria));
    navigate({ view: 'report', session });
  });
}

function Actions({ selected, onChanged }: { selected: Saved[]; onChanged: () => void }) {
  const [first, second] = [...selected].sort((a, b) => (a.startedAt ?? '').localeCompare(b.startedAt ?? ''));
  if (!first)
    return (
      <div class="statusbar muted">
        Double click a session to open it. Select two, with Ctrl or Shift, to compare them.
      </div>
    );
  const remove = async () => {
    const what = second ? plural(selected.length, 'session') : sessionName(first);
    if (!(await confirm(`Delete ${what}?`, 'Delete', 'This cannot be undone.'))) return;
    for (const { path } of selected) await host.request('session/delete', { path });
    announce(`Deleted ${what}`);
  };
  const compare = () => second && navigate({ view: 'compare', baseline: first.path, candidate: second.path });
  const scope = async () => ({ session: (await host.request('session/open', { path: first.path })).session });
  return (
    <div class="toolbar actions upward">
      <Button
        kind={second ? undefined : 'primary'}
        disabled={!!second}
        onClick={() => navigate({ view: 'report', path: first.path })}
      >
        Open
      </Button>
      <Button
        kind={second && 'primary'}
        icon="compare"
        title="Select two sessions; the older is the baseline"
        disabled={selected.length !== 2}
        onClick={compare}
      >
        Compare
      </Button>
      {!second && <ExportMenu name={sessionName(first)} scope={scope} />}
      <Button kind="danger" onClick={() => attempt(() => remove().finally(onChanged))}>
        Delete
      </Button>
      {!second && <Notes key={first.path} path={first.path} notes={first.notes} onSaved={onChanged} />}
    </div>
  );
}

export function Explorer({ compareWith, tag }: { compareWith?: string; tag?: Tag }) {
  const [criteria, setCriteria] = useState<Criteria>({
    search: '',
    tags: tag ? [tag] : [],
    period: 'any',
    since: '',
    until: '',
  });
  const [sort, setSort] = useState<Sort>({ column: 'startedAt', descending: true });
  const [paths, setPaths] = useState<string[]>([]);
  const [changes, setChanges] = useState(0);
  const refresh = () => setChanges((old) => old + 1);
  useEffect(() => host.on('session/didStop', refresh), []);
  const loaded = useLoad(
    (signal) =>
      host.request('session/list', { ...selectionOf(criteria), search: criteria.search, limit: MOST_LISTED }, signal),
    criteria,
    `${changes} ${useTick(REFRESH_MS)}`,
  );

  const onChange = (changed: Partial<Criteria>) => setCriteria({ ...criteria, ...changed });
  const { sessions = [], count = 0 } = loaded.data ?? {};
  const narrowed = criteria.search !== '' || criteria.period !== 'any' || criteria.tags.length > 0;
  const columns: SessionColumn[] = sessionColumns(sessions, (clicked) => onChange({ tags: [clicked] }));
  const rows = sorted(
    sessions.filter(({ path }) => path !== compareWith),
    columns,
    sort,
  );
  const open = (path: string) =>
    navigate(compareWith ? { view: 'compare', baseline: path, candidate: compareWith } : { view: 'report', path });
  const openFile = () =>
    attempt(async () => {
      const path = await pickPath({ mode: 'open', title: 'Open a trace file or a session folder' });
      if (path) open(path);
    });

  const tools = (
    <>
      <SearchBox label="Search sessions" value={criteria.search} onChange={(search) => onChange({ search })} />
      <Select
        label="Time range"
        value={criteria.period}
        choices={PERIODS}
        onChange={(period) => onChange({ period })}
      />
      <TagChooser sessions={sessions} criteria={criteria} onChange={onChange} />
      <Spacer />
      {count > sessions.length && (
        <span class="muted">
          The newest {formatCount(sessions.length)} of {formatCount(count)}
        </span>
      )}
      {rows.some((row) => row.tags.watch) && (
        <Button title="Opens the listed slices of `diaghost watch` as one session" onClick={() => openSlices(criteria)}>
          Open as one
        </Button>
      )}
      <ColumnChooser columns={columns} />
    </>
  );
  return (
    <section class="pane explorer" aria-label="Sessions">
      <div class="heading">
        <h2>Sessions</h2>
        <Spacer />
        <Button icon="folder" onClick={openFile}>
          Open a file…
        </Button>
      </div>
      {compareWith && (
        <div class="banner asking">
          Open the baseline to compare <b>{baseName(compareWith)}</b> with.{' '}
          <Button onClick={() => navigate({ view: 'start' })}>Cancel</Button>
        </div>
      )}
      <Pane tools={tools}>
        {criteria.period === 'between' && (
          <div class="toolbar fields">
            <Field
              label="From"
              type="datetime-local"
              value={criteria.since}
              onChange={(since) => onChange({ since })}
            />
            <Field label="To" type="datetime-local" value={criteria.until} onChange={(until) => onChange({ until })} />
          </div>
        )}
        <Grid<Saved>
          label="Sessions"
          multiple
          columns={columns.filter(({ id }) => layout.value.columns.includes(id))}
          count={rows.length}
          rowAt={(index) => rows[index]}
          keyOf={(row) => row.path}
          sort={sort}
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
        <Actions selected={rows.filter((row) => paths.includes(row.path))} onChanged={refresh} />
      )}
    </section>
  );
}
