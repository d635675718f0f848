// One session: the filter and the timeline on top, and a tab for each view below.
import { useEffect, useLayoutEffect, useMemo, useState } from 'preact/hooks';
import type { Summary } from '../../../generated/protocol';
import { attempt, host, navigate, refineRoute, shell } from '../app';
import type { Range } from '../components/brush';
import { Button, Tabs } from '../components/controls';
import { Spacer } from '../components/layout';
import { Status } from '../components/status';
import { TitleBar } from '../components/title-bar';
import { formatDuration, plural } from '../format';
import { useLoad, useProgress } from '../hooks';
import { closeSession, openSession, originName, showOnly } from '../sessions';
import type { Route } from '../shell/editor-protocol';
import { ExportMenu } from './export-menu';
import { FilterBar } from './filter-bar';
import { Losses } from './losses';
import { outputOf, OutputView } from './output';
import { Report, ReportContext, type Start, useReport } from './report';
import { focusView, TabPanel } from './source';
import { tabsOf } from './tabs';
import { Timeline } from './timeline';

/** The report on a session, which follows it while it records. */
export function useFollowedReport(summary: Summary, start?: Start): Report {
  const report = useMemo(() => new Report(summary, start), [summary]);
  useEffect(() => report.follow(), [report]);
  return report;
}

export function RecordingControls() {
  const report = useReport();
  const [stopping, setStopping] = useState(false);
  const stop = () => {
    setStopping(true);
    attempt(() => host.request('session/stop', { session: report.session }).finally(() => setStopping(false)));
  };
  return report.summary.value.recording ? (
    <>
      <span class="recording">Recording</span>
      <Button kind="danger" icon="stop" disabled={stopping} onClick={stop}>
        {stopping ? 'Stopping…' : 'Stop'}
      </Button>
    </>
  ) : null;
}

function Views() {
  const report = useReport();
  const tabs = tabsOf(report);
  // While a session fills, its first tab changes; the user's own choice stays.
  const tab = tabs.find(({ id }) => id === report.tab.value) ?? tabs.find((one) => one.first?.(report)) ?? tabs[0];
  useLayoutEffect(
    () => refineRoute({ view: 'report', session: report.session, path: report.origin, tab: report.tab.value }),
    [report.tab.value],
  );
  // The arrows and Enter work at once, unless the user is typing elsewhere in the editor.
  useEffect(() => void (document.hasFocus() && document.activeElement === document.body && focusView()), []);
  if (!tab) return null;
  return (
    <>
      <Tabs
        label="Views"
        value={tab.id}
        choices={tabs.map(({ id, title }) => [id, title])}
        onChange={(id) => (report.tab.value = id)}
      />
      <TabPanel label={tab.title}>
        <tab.View key={tab.id} table={tab.tables?.[0]} />
      </TabPanel>
    </>
  );
}

function OpenReport({ summary: first, start }: { summary: Summary; start: Start }) {
  const report = useFollowedReport(first, start);
  const summary = report.summary.value;
  const [zoom, setZoom] = useState<Range>();
  const [showsOutput, setShowsOutput] = useState(true);
  const output = outputOf(report.session);
  const hasOutput = output.pieces.value.length > 0;
  const { name } = report;

  useEffect(() => void shell.didShow?.(report.scope).catch(() => undefined), [report.filter.value, summary.recording]);
  const close = () =>
    attempt(async () => {
      await closeSession(report.session);
      navigate({ view: 'start' });
    });

  const figures = [
    report.hasTime && formatDuration(summary.durationMs),
    summary.sampleCount > 0 && plural(summary.sampleCount, 'sample'),
    summary.eventCount > 0 && plural(summary.eventCount, 'event'),
  ];
  return (
    <ReportContext.Provider value={report}>
      <TitleBar title={name}>
        <span class="muted hint">{figures.filter(Boolean).join(' · ')}</span>
        <Spacer />
        <RecordingControls />
        {hasOutput && (
          <Button onClick={() => setShowsOutput(!showsOutput)}>{showsOutput ? 'Hide' : 'Show'} output</Button>
        )}
        <Button icon="compare" onClick={() => navigate({ view: 'start', compareWith: report.origin })}>
          Compare…
        </Button>
        <ExportMenu name={name} withScope={(write) => write(report.scope)} />
        {!summary.recording && (
          <Button kind="quiet" icon="close" title="Close the session, and remove its hot lines" onClick={close} />
        )}
      </TitleBar>
      <Losses diagnostics={summary.diagnostics} />
      <FilterBar zoom={zoom} onZoom={setZoom} />
      {report.hasTime && <Timeline zoom={zoom} />}
      <Views />
      {hasOutput && showsOutput && <OutputView output={output} />}
    </ReportContext.Provider>
  );
}

export function ReportScreen({ session, path = '', ...start }: Extract<Route, { view: 'report' }>) {
  const { workDoneToken, percent } = useProgress();
  const loaded = useLoad(async (signal) => {
    const open = () => openSession(path, signal, workDoneToken);
    const summary = await (session === undefined
      ? open()
      : host.request('session/summary', { session }, signal).catch(path ? open : undefined));
    showOnly(summary);
    return summary;
  }, null);
  if (loaded.data) return <OpenReport summary={loaded.data} start={{ ...start, origin: path || undefined }} />;
  return (
    <>
      <TitleBar title={originName(path)} />
      <Status of={loaded} percent={percent} />
    </>
  );
}
