// The controls of the filter that every view follows.
import type { Range } from '../components/brush';
import { Checklist } from '../components/checklist';
import { Button, Checkbox, Chip, Popup, Select } from '../components/controls';
import { Spacer } from '../components/layout';
import { TagFilter, tagsByKey, tagsOf } from '../components/tags';
import { plural } from '../format';
import { useQuery } from '../hooks';
import { RangeChip } from './range-chip';
import { metricTitle, useReport } from './report';

function ThreadFilter() {
  const report = useReport();
  const { threads: chosen } = report.filter.value;
  const [only, ...others] = chosen ?? [];
  const label =
    only === undefined ? 'All threads' : others.length ? plural(others.length + 1, 'thread') : report.threadName(only);
  const { threads } = report.summary.value;
  const query = {
    session: report.session,
    filter: { metric: report.metric?.id },
    groupBy: 'thread',
    limit: 0,
  } as const;
  const busiest =
    useQuery('profile/functions', report.metric && threads.length > 1 ? query : undefined, threads.length).data
      ?.groups ?? [];
  const ids = new Set([...busiest, ...threads].map(({ id }) => id));
  const choices = [...ids].map((id): [string, string] => [id, report.threadName(id)]);
  const choose = (next: string[]) => report.change({ threads: next.length > 0 ? next : undefined });
  return (
    <Popup label={label}>
      {() => <Checklist none="All" choices={choices} chosen={chosen ?? []} onChange={choose} />}
    </Popup>
  );
}

function LabelFilter() {
  const report = useReport();
  return (
    <TagFilter
      label="Labels"
      noun="label"
      choices={tagsOf(report.summary.value.labels)}
      chosen={tagsOf(report.filter.value.labels ?? {})}
      onChange={(chosen) => report.change({ labels: chosen.length > 0 ? tagsByKey(chosen) : undefined })}
    />
  );
}

export function MetricSelect({ ids, onChange }: { ids?: string[]; onChange?: (metric: string) => void }) {
  const report = useReport();
  return (
    <Select
      label="Metric"
      value={report.metric?.id ?? ''}
      choices={(ids ?? report.summary.value.metrics.map(({ id }) => id)).map((id) => [id, metricTitle(id)])}
      onChange={onChange ?? ((metric) => report.change({ metric }))}
    />
  );
}

function MetricFilter() {
  const report = useReport();
  const metric = report.metric?.id;
  if (metric === undefined) return null;
  const canWait = report.hasMetric('cpu') && report.hasMetric('wall');
  return (
    <>
      <MetricSelect />
      <Checkbox
        label="Just my code"
        title="Counts the time in other code towards the function of yours that called it"
        value={!!report.filter.value.justMyCode}
        onChange={(on) => report.change({ justMyCode: on || undefined })}
      />
      <Checkbox
        label="Include waiting"
        title={
          canWait ? 'Counts the time that threads sleep or block too' : 'Needs a recording with both CPU and wall time'
        }
        disabled={!canWait || !['cpu', 'wall'].includes(metric)}
        value={metric === 'wall'}
        onChange={(on) => report.change({ metric: on ? 'wall' : 'cpu' })}
      />
    </>
  );
}

export function FilterBar({ zoom, onZoom }: { zoom?: Range; onZoom: (range?: Range) => void }) {
  const report = useReport();
  const { focus, span } = report.filter.value;
  const { selection, hasTime } = report;
  return (
    <div class="toolbar filters">
      <MetricFilter />
      {report.summary.value.threads.length > 0 && <ThreadFilter />}
      <LabelFilter />
      {focus && (
        <Chip title="Remove the focus" onRemove={() => report.focusOn([])}>
          Focus: {focus.map((id) => report.names.get(`function ${id}`) ?? 'a function').join(', ')}
        </Chip>
      )}
      {span && (
        <Chip title="Remove the span" onRemove={() => report.change({ span: undefined })}>
          Span: {report.names.get(`span ${span}`)}
        </Chip>
      )}
      <Spacer />
      {zoom && (
        <Button kind="quiet" onClick={() => onZoom()}>
          Zoom out
        </Button>
      )}
      {selection ? (
        <Button kind="quiet" onClick={() => onZoom(selection)}>
          Zoom in
        </Button>
      ) : (
        hasTime && <span class="muted hint">Drag on the timeline to select a range</span>
      )}
      <RangeChip />
    </div>
  );
}
