// The live diagnostics panel: the last minute of a running process.
import { useEffect, useState } from 'preact/hooks';
import type { Summary } from '../../../generated/protocol';
import { announce, attempt, host, navigate, refineRoute } from '../app';
import { Button, Select, Tabs } from '../components/controls';
import { Legend, Spacer } from '../components/layout';
import { Status } from '../components/status';
import { TitleBar } from '../components/title-bar';
import { useLoad } from '../hooks';
import { DetailedTable } from '../report/details';
import { Losses } from '../report/losses';
import { RangeChip } from '../report/range-chip';
import { ReportContext, useReport } from '../report/report';
import { RecordingControls, useFollowedReport } from '../report/report-screen';
import { TabPanel } from '../report/source';
import { Counters } from '../report/tabs/counters';
import { Allocations, Exceptions } from '../report/tabs/tools';
import { showOnly } from '../sessions';
import type { Route } from '../shell/editor-protocol';
import { ProcessList } from '../start/pick-lists';
import { LiveCharts, MARK_KEYS } from './live-charts';

const HOUR_MS = 3.6e6;
const WINDOWS = [
  ['60000', 'Last minute'],
  ['600000', 'Last 10 minutes'],
  ['3600000', 'Last hour'],
  ['Infinity', 'All that is kept'],
] as const;
const LISTS = [
  ['events', 'Newest events'],
  ['counters', 'Counters'],
  ['exceptions', 'Exceptions'],
  ['allocations', 'Allocations'],
] as const;

/** The panel's sessions by process, so that coming back to one carries on where it was. */
const watching = new Map<number, string>();
/** The sessions in which allocation recording is on. */
const recordingAllocations = new Set<string>();

host.on('editor/hostDidRestart', () => [watching, recordingAllocations].forEach((known) => known.clear()));

async function watch(pid: number, keepMs: number, given?: string): Promise<Summary> {
  const { processes } = await host.request('process/list', { query: String(pid) });
  const process = processes.find((one) => one.pid === pid);
  const known = given ?? watching.get(pid);
  const earlier =
    known === undefined ? undefined : await host.request('session/summary', { session: known }).catch(() => undefined);
  if (earlier && (earlier.recording || !process)) return earlier;

  const { session } = await host.request('session/start', {
    target: { attach: { pid } },
    name: `${process?.name ?? pid} (live)`,
    tools: process?.runtime === 'dotnet' ? ['counters', 'gc', 'exceptions'] : ['counters'],
    options: { live: true, keepSeconds: Math.ceil(keepMs / 1000) },
  });
  watching.set(pid, session);
  return host.request('session/summary', { session });
}

function MemoryButtons({ onAllocations }: { onAllocations: () => void }) {
  const { session } = useReport();
  const [on, setOn] = useState(recordingAllocations.has(session));
  const send = (method: 'allocations/start' | 'allocations/stop' | 'allocations/reset' | 'gc/collect', done?: string) =>
    attempt(async () => {
      const { recording } = await host.request(method, { session });
      recordingAllocations[recording ? 'add' : 'delete'](session);
      setOn(recording);
      if (method === 'allocations/start') onAllocations();
      if (done) announce(done);
    });
  return (
    <>
      <Button onClick={() => send(on ? 'allocations/stop' : 'allocations/start')}>
        {on ? 'Stop' : 'Start'} allocation recording
      </Button>
      <Button onClick={() => send('allocations/reset', 'Allocations reset')}>Reset allocations</Button>
      <Button onClick={() => send('gc/collect', 'Collection done')}>Force a collection</Button>
    </>
  );
}

function Panel({ pid, keepMs, summary: first }: { pid?: number; keepMs: number; summary: Summary }) {
  const report = useFollowedReport(first);
  const { name, path, durationMs, recording, diagnostics, tools } = report.summary.value;
  const [window, setWindow] = useState<(typeof WINDOWS)[number][0]>('60000');
  const [chosen, setChosen] = useState<(typeof LISTS)[number][0]>('events');
  const managed = tools.includes('gc');
  const spanMs = Math.min(Number(window), keepMs, Math.max(durationMs, 60_000));
  const startMs = Math.max(0, durationMs - spanMs);
  const axis = { startMs, endMs: startMs + spanMs };
  const lists = LISTS.filter(([table]) => report.hasTable(table));
  const [list] = lists.find(([table]) => table === chosen) ?? lists[0] ?? [];

  // What leads to a stack view leads out of the panel.
  const tab = report.tab.value;
  useEffect(
    () => void (tab && navigate({ view: 'report', session: report.session, path, tab, filter: report.filter.value })),
    [tab],
  );

  const recordCpu = (attach: { pid: number }) =>
    attempt(async () => {
      const { session, path } = await host.request('session/start', { target: { attach }, tools: ['cpu'] });
      navigate({ view: 'report', session, path });
    });
  return (
    <ReportContext.Provider value={report}>
      <TitleBar title={name}>
        <span class="muted">{recording ? pid && `Process ${pid}` : 'Ended'}</span>
        <Spacer />
        <RecordingControls />
        <Button onClick={() => navigate({ view: 'report', session: report.session, path })}>Open as a report</Button>
      </TitleBar>
      <Losses diagnostics={diagnostics} />
      <div class="toolbar">
        {recording && pid !== undefined && (
          <Button kind="primary" icon="record" onClick={() => recordCpu({ pid })}>
            Record CPU profile
          </Button>
        )}
        {recording && managed && <MemoryButtons onAllocations={() => setChosen('allocations')} />}
        <Spacer />
        <RangeChip />
        {managed && <Legend keys={MARK_KEYS} />}
        <Select label="Time shown" value={window} choices={WINDOWS} onChange={setWindow} />
      </div>
      <div class="live">
        <LiveCharts window={axis} managed={managed} />
        {list && <Tabs label="Lists" value={list} choices={lists} onChange={setChosen} />}
        <TabPanel label="List">
          {list === 'events' && <DetailedTable table="events" sort={{ column: 'timeMs', descending: true }} />}
          {list === 'counters' && <Counters window={axis} />}
          {list === 'exceptions' && <Exceptions />}
          {list === 'allocations' && <Allocations />}
        </TabPanel>
      </div>
    </ReportContext.Provider>
  );
}

function Watched({ pid, session, keepMs = HOUR_MS }: Extract<Route, { view: 'live' }>) {
  const loaded = useLoad(async () => {
    const summary =
      pid === undefined
        ? await host.request('session/summary', { session: session ?? '' })
        : await watch(pid, keepMs, session);
    showOnly(summary);
    refineRoute({ view: 'live', pid, session: summary.session, keepMs });
    return summary;
  }, null);
  if (loaded.data) return <Panel pid={pid} keepMs={keepMs} summary={loaded.data} />;
  return (
    <>
      <TitleBar title="Live diagnostics" />
      <Status of={loaded} />
    </>
  );
}

export function LiveScreen(route: Extract<Route, { view: 'live' }>) {
  const [pid, setPid] = useState<number>();
  if (route.pid !== undefined || route.session !== undefined) return <Watched {...route} />;
  return (
    <>
      <TitleBar title="Live diagnostics">
        <span class="muted">Choose a process to watch</span>
        <Spacer />
        <Button kind="primary" disabled={pid === undefined} onClick={() => navigate({ ...route, pid })}>
          Watch
        </Button>
      </TitleBar>
      <ProcessList
        onSelect={(process) => setPid(process.pid)}
        onOpen={(process) => navigate({ ...route, pid: process.pid })}
      />
    </>
  );
}
