// Two sessions side by side: what changed from the baseline to the candidate.
import type { FunctionComponent } from 'preact';
import { useState } from 'preact/hooks';
import { navigate } from '../app';
import { Button, Checkbox, Tabs } from '../components/controls';
import { Spacer } from '../components/layout';
import { Empty, Status } from '../components/status';
import { TitleBar } from '../components/title-bar';
import { formatDate } from '../format';
import { useLoad } from '../hooks';
import { HeapGrowth } from '../memory/heap-growth';
import { MetricSelect } from '../report/filter-bar';
import { Losses } from '../report/losses';
import { RangeChip } from '../report/range-chip';
import { Report, ReportContext } from '../report/report';
import { TabPanel } from '../report/source';
import { Timeline } from '../report/timeline';
import { openSession, showOnly } from '../sessions';
import type { Origin, Route } from '../shell/editor-protocol';
import { ChangedFunctions } from './changed-functions';
import { DifferentialFlame } from './differential-flame';
import type { Sides } from './sides';

interface CompareTab {
  id: string;
  title: string;
  View: FunctionComponent<Sides>;
  when: (sides: Sides) => boolean;
}

function sharedMetrics({ baseline, candidate }: Sides): string[] {
  return candidate.summary.value.metrics.map(({ id }) => id).filter((id) => baseline.hasMetric(id));
}

const haveStacks = ({ baseline, candidate }: Sides) => !!baseline.metric && !!candidate.metric;

const haveHeaps = ({ baseline, candidate }: Sides) => baseline.hasTable('heapTypes') && candidate.hasTable('heapTypes');

const TABS: CompareTab[] = [
  { id: 'functions', title: 'Functions', View: ChangedFunctions, when: haveStacks },
  { id: 'flameGraph', title: 'Flame graph', View: DifferentialFlame, when: haveStacks },
  { id: 'heap', title: 'Heap growth', View: HeapGrowth, when: haveHeaps },
];

/** One session's timeline, on which the part of it to compare is chosen. */
function Side({ role, report, ownMetric }: { role: string; report: Report; ownMetric: boolean }) {
  const summary = report.summary.value;

  return (
    <ReportContext.Provider value={report}>
      <div aria-label={role} role="group">
        <div class="toolbar">
          <span class="muted">{role}</span>
          <button class="link" title={summary.path} onClick={() => navigate({ view: 'report', path: report.origin })}>
            {report.name}
          </button>
          <span class="muted">{formatDate(summary.startedAt ?? summary.info.startedAt ?? '')}</span>
          {ownMetric && report.metric && <MetricSelect />}
          <Spacer />
          <RangeChip />
        </div>
        {report.metric && report.hasTime && <Timeline />}
        <Losses diagnostics={summary.diagnostics} />
      </div>
    </ReportContext.Provider>
  );
}

async function openSides(origins: Record<keyof Sides, Origin>, signal: AbortSignal): Promise<Sides> {
  const open = async (origin: Origin) => new Report(await openSession(origin, signal), { origin });
  // In this order, the editor's hot lines are the candidate's.
  const sides = { baseline: await open(origins.baseline), candidate: await open(origins.candidate) };
  const [shared] = sharedMetrics(sides);
  for (const side of Object.values(sides)) side.change({ metric: shared ?? side.metric?.id });
  showOnly(sides.baseline.summary.value, sides.candidate.summary.value);
  return sides;
}

function Comparison(sides: Sides) {
  const { baseline, candidate } = sides;
  const shared = sharedMetrics(sides);
  const [chosen, setChosen] = useState('');
  const tabs = TABS.filter((tab) => tab.when(sides));
  const tab = tabs.find(({ id }) => id === chosen) ?? tabs[0];
  const { justMyCode = false } = candidate.filter.value;
  const changeBoth: Report['change'] = (changes) => [baseline, candidate].forEach((side) => side.change(changes));
  const swap = () => navigate({ view: 'compare', baseline: candidate.origin, candidate: baseline.origin });

  return (
    <ReportContext.Provider value={candidate}>
      <TitleBar title="Compare">
        {shared.length > 0 && <MetricSelect ids={shared} onChange={(metric) => changeBoth({ metric })} />}
        {haveStacks(sides) && (
          <Checkbox label="Just my code" value={justMyCode} onChange={(justMyCode) => changeBoth({ justMyCode })} />
        )}
        <Spacer />
        <Button icon="compare" onClick={swap}>
          Swap sides
        </Button>
      </TitleBar>
      <div class="charts">
        <Side role="Baseline" report={baseline} ownMetric={shared.length === 0} />
        <Side role="Candidate" report={candidate} ownMetric={shared.length === 0} />
      </div>
      {tab ? (
        <>
          <Tabs label="Views" value={tab.id} choices={tabs.map(({ id, title }) => [id, title])} onChange={setChosen} />
          <TabPanel label={tab.title}>
            <tab.View key={tab.id} {...sides} />
          </TabPanel>
        </>
      ) : (
        <Empty>These sessions have nothing in common. Record both with the same tools.</Empty>
      )}
    </ReportContext.Provider>
  );
}

export function CompareScreen(route: Extract<Route, { view: 'compare' }>) {
  const loaded = useLoad((signal) => openSides(route, signal), null);
  return loaded.data ? (
    <Comparison {...loaded.data} />
  ) : (
    <>
      <TitleBar title="Compare" />
      <Status of={loaded} />
    </>
  );
}
