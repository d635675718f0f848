// Every call, counted by the agent: totals by function, type and module, and each thread's stack right now.
import { useState } from 'preact/hooks';
import { attempt, host } from '../../app';
import { Button, Chip, Select } from '../../components/controls';
import { Split } from '../../components/layout';
import { textOf } from '../../format';
import { useQuery } from '../../hooks';
import { useReport } from '../report';
import { Table, type TableRow } from '../table';
import { StacksButton } from './stacks-button';

const LEVELS = [
  ['calls', 'By function'],
  ['callTypes', 'By type'],
  ['callModules', 'By module'],
] as const;
const LIVE_COLUMNS = ['activeCalls', 'activeThreads', 'recentCalls', 'recentNs'];

function PauseButton() {
  const { session, revision } = useReport();
  const [changes, setChanges] = useState(0);
  const paused = useQuery('calls/status', { session }, `${revision} ${changes}`).data?.paused;
  const toggle = () =>
    attempt(async () => {
      await host.request(paused ? 'calls/resume' : 'calls/pause', { session });
      setChanges(changes + 1);
    });
  return <Button onClick={toggle}>{paused ? 'Resume' : 'Pause'} tracing</Button>;
}

export function Calls() {
  const report = useReport();
  const { recording } = report.summary.value;
  const [level, setLevel] = useState<(typeof LEVELS)[number][0]>('calls');
  const [within, setWithin] = useState<[column: string, value: string]>();

  const openFunction = (row: TableRow) => {
    report.examine({ ...row, function: textOf(row.function), name: textOf(row.name) }, { metric: 'callTime' });
    if (row.file) report.open(row);
  };
  const openGroup = (row: TableRow) => {
    setWithin([level === 'callTypes' ? 'type' : 'module', textOf(row.name)]);
    setLevel('calls');
  };
  const narrowed = level === 'calls' ? within : undefined;
  const tools = (
    <>
      <Select label="Show" value={level} choices={LEVELS} onChange={setLevel} />
      {narrowed && (
        <Chip title="Show every function" onRemove={() => setWithin(undefined)}>
          {narrowed.join(': ')}
        </Chip>
      )}
      <StacksButton metric="callTime">Exact call tree</StacksButton>
      {recording && <PauseButton />}
    </>
  );
  return (
    <Split direction="column">
      <Table
        key={level}
        table={level}
        filter={{ where: narrowed && Object.fromEntries([narrowed]) }}
        tools={tools}
        adapt={(columns) => columns.filter(({ id }) => recording || !LIVE_COLUMNS.includes(id))}
        onOpen={level === 'calls' ? openFunction : openGroup}
      />
      {recording && report.hasTable('callStacks') && (
        <Table
          bare
          title="Current stacks"
          table="callStacks"
          onOpen={openFunction}
          empty="No traced call is running."
        />
      )}
    </Split>
  );
}
