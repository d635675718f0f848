// The filterable lists that a target is chosen from.
import { useState } from 'preact/hooks';
import type { Process } from '../../../generated/protocol';
import { host } from '../app';
import { SearchBox } from '../components/controls';
import { type Column, Grid } from '../components/grid';
import { Pane } from '../components/layout';
import { PagedGrid, useWindow } from '../components/paged-grid';
import { Status } from '../components/status';
import { fromWorkspace } from '../components/path-picker';
import { matches } from '../format';
import { useQuery, useTick } from '../hooks';

interface Props<T> {
  onSelect: (item: T) => void;
  onOpen: (item: T) => void;
}

const REFRESH_MS = 3000;

const PROCESS_COLUMNS: Column<Process>[] = [
  { id: 'name', title: 'Process', width: 110, text: (process) => process.name },
  { id: 'pid', title: 'PID', width: 72, numeric: true, text: (process) => String(process.pid) },
  { id: 'runtime', title: 'Runtime', width: 70, text: (process) => process.runtime },
  { id: 'command', title: 'Command line', width: 100, grow: 1, text: (process) => process.commandLine },
];

export function ProcessList({ onSelect, onOpen }: Props<Process>) {
  const [search, setSearch] = useState('');
  const window = useWindow(
    async (page, signal) => {
      const { processes, count } = await host.request('process/list', { query: search || undefined, ...page }, signal);
      return { rows: processes, count };
    },
    search,
    useTick(REFRESH_MS),
  );
  return (
    <Pane tools={<SearchBox label="Filter processes" value={search} onChange={setSearch} />}>
      <PagedGrid
        label="Processes"
        window={window}
        columns={PROCESS_COLUMNS}
        keyOf={(process) => String(process.pid)}
        onSelect={([process]) => process && onSelect(process)}
        onOpen={onOpen}
        empty="No process matches."
      />
    </Pane>
  );
}

/** Gives paths from the workspace's folder. */
export function WorkspaceList({ kind, onSelect, onOpen }: Props<string> & { kind: 'project' | 'program' }) {
  const [search, setSearch] = useState('');
  const loaded = useQuery('workspace/targets', {});
  const targets = loaded.data?.targets.filter((target) => target.kind === kind) ?? [];
  const paths = targets.map((target) => fromWorkspace(target.path)).filter((path) => matches(search, path));
  return (
    <Pane tools={<SearchBox label={`Filter ${kind}s`} value={search} onChange={setSearch} />}>
      <Grid<string>
        label={`The workspace's ${kind}s`}
        columns={[{ id: 'path', title: 'In this workspace', width: 100, grow: 1, text: (path) => path }]}
        count={paths.length}
        rowAt={(index) => paths[index]}
        keyOf={(path) => path}
        onSelect={([path]) => path && onSelect(path)}
        onOpen={onOpen}
      >
        <Status of={loaded}>No {kind} was found. You can type one below.</Status>
      </Grid>
    </Pane>
  );
}
