// Two sessions side by side: what changed from the baseline to the candidate.
import type { FunctionComponent } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { Summary } from '../../../generated/protocol';
import { host, navigate } from '../app';

import { Button, Checkbox, Select, Tabs } from '../components/controls';
import { Spacer } from '../components/layout';
import { Empty, Status } from '../components/status';
import { TitleBar } from '../components/title-bar';
import { useLoad } from '../hooks';
import { HeapGrowth } from '../memory/heap-growth';
import { Losses } from '../report/losses';
import { RangeChip } from '../report/range-chip';
import { metricTitle, Report, ReportContext } from '../report/report';
import { sessionName } from '../report/report-screen';
import { TabPanel } from '../report/source';
import { Timeline } from '../report/timeline';
import type { Route } from '../shell/editor-protocol';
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

const haveStacks = (sides: Sides) => sharedMetrics(sides).length > 0;

const haveHeaps = ({ baseline, candidate }: Sides) => baseline.hasTable('heapTypes') && candidate.hasTable('heapTypes');

const TABS: CompareTab[] = [
  { id: 'functions', title: 'Functions', View: ChangedFunctions, when: haveStacks },
  { id: 'flameGraph', title: 'Flame graph', View: DifferentialFlame, when: haveStacks },
  { id: 'heap', title: 'Heap growth', View: HeapGrowth, when: haveHeaps },
];

/** One session's timeline, on which the part of it to compare is chosen. */
function Side({ role, report }: { role: string; report: Report }) {
  const summary = report.summary.value;

  return (
    <ReportContext.Provider value={report}>
      <div aria-label={role} role="group">
        <div class="toolbar">
          <span class="muted">{role}</span>
          <button class="link" title={summary.path} onClick={() => navigate({ view: 'report', path: summary.path })}>
            {sessionName(summary)}
          </button>
          <Spacer />
          <RangeChip />
        </div>
        {report.metric && report.hasTime && <Timeline />}
        <Losses diagnostics={summary.diagnostics} />
      </div>
    </ReportContext.Provider>
  );
}

function openSides(summaries: [Summary, Summary]): Sides {
  const sides = { baseline: new Report(summaries[0]), candidate: new Report(summaries[1]) };
  const [metric] = sharedMetrics(sides);
  sides.baseline.change({ metric });
  sides.candidate.change({ metric });
  return sides;
}

function Comparison({ summaries }: { summaries: [Summary, Summary] }) {
  const sides = useMemo(() => openSides(summaries), [summaries]);
  const { baseline, candidate } = sides;
  const [chosen, setChosen] = useState('');
  const tabs = TABS.filter((tab) => tab.when(sides));
  const tab = tabs.find(({ id }) => id === chosen) ?? tabs[0];
  const { metric, justMyCode = false } = candidate.filter.value;
  const changeBoth: Report['change'] = (changes) => [baseline, candidate].forEach((side) => side.change(changes));
  const swap = () => navigate({ view: 'compare', baseline: summaries[1].path, candidate: summaries[0].path });

  return (
    <ReportContext.Provider value={candidate}>
      <TitleBar title="Compare">
        {metric !== undefined && (
          <>
            <Select
              label="Metric"
              value={metric}
              choices={sharedMetrics(sides).map((id) => [id, metricTitle(id)])}
              onChange={(metric) => changeBoth({ metric })}
            />
            <Checkbox label="Just my code" value={justMyCode} onChange={(justMyCode) => changeBoth({ justMyCode })} />
          </>
        )}
        <Spacer />
        <Button icon="compare" onClick={swap}>
          Swap sides
        </Button>
      </TitleBar>
      <div class="charts">
        <Side role="Baseline" report={baseline} />
        <Side role="Candidate" report={candidate} />
      </div>
      {tab ? (
        <>
          <Tabs label="Views" value={tab.id} choices={tabs.map(({ id, title }) => [id, title])} onChange={setChosen} />
          <TabPanel label={tab.title}>
            <tab.View key={tab.id} {...sides} />
          </TabPanel>
        </>
      ) : (
        <Empty>These sessions have no metric in common. Record both with the same tools.</Empty>
      )}
    </ReportContext.Provider>
  );
}

export function CompareScreen({ baseline, candidate }: Extract<Route, { view: 'compare' }>) {
  const loaded = useLoad(async (signal): Promise<[Summary, Summary]> => {
    const open = (path: string) => host.request('session/open', { path }, signal);
    // In this order, the editor's hot lines are the candidate's.
    return [await open(baseline), await open(candidate)];
  }, null);
  return loaded.data ? (
    <Comparison summaries={loaded.data} />
  ) : (
    <>
      <TitleBar title="Compare" />
      <Status of={loaded} />
    </>
  );
}
