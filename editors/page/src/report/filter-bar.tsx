// The controls of the filter that every view follows.
import { useState } from 'preact/hooks';
import type { Range } from '../components/brush';
import { Button, Checkbox, Chip, Popup, SearchBox, Select } from '../components/controls';
import { Spacer } from '../components/layout';
import { formatCount, matches, plural } from '../format';
import { useQuery } from '../hooks';
import { RangeChip } from './range-chip';
import { metricTitle, useReport } from './report';

const MOST_CHOICES = 200;

interface ChecklistProps {
  label: string;
  choices: [value: string, title: string][];
  /** Undefined for all of them. */
  chosen: string[] | undefined;
  onChange: (chosen: string[] | undefined) => void;
}

function Checklist({ label, choices, chosen = [], onChange }: ChecklistProps) {
  const [search, setSearch] = useState('');
  const found = choices.filter(([, title]) => matches(search, title));
  const toggle = (value: string, on: boolean) => {
    const next = on ? [...chosen, value] : chosen.filter((other) => other !== value);
    onChange(next.length > 0 ? next : undefined);
  };
  return (
    <Popup label={label}>
      {() => (
        <>
          {choices.length > 8 && <SearchBox label="Search" value={search} onChange={setSearch} />}
          <Checkbox label="All" value={chosen.length === 0} onChange={() => onChange(undefined)} />
          {found.slice(0, MOST_CHOICES).map(([value, title]) => (
            <Checkbox
              key={value}
              label={title}
              title={title}
              value={chosen.includes(value)}
              onChange={(on) => toggle(value, on)}
            />
          ))}
          {found.length > MOST_CHOICES && (
            <p class="muted">Search to see {formatCount(found.length - MOST_CHOICES)} more.</p>
          )}
        </>
      )}
    </Popup>
  );
}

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
  return (
    <Checklist label={label} choices={choices} chosen={chosen} onChange={(threads) => report.change({ threads })} />
  );
}

function LabelFilter() {
  const report = useReport();
  const pairs = (key: string, values: string | string[]) =>
    [values].flat().map((value) => JSON.stringify([key, value]));
  const choices = Object.entries(report.summary.value.labels).flatMap(([key, values]) =>
    values.map((value): [string, string] => [JSON.stringify([key, value]), `${key}: ${value}`]),
  );
  const chosen = Object.entries(report.filter.value.labels ?? {}).flatMap(([key, values]) => pairs(key, values));
  const choose = (next: string[] | undefined) => {
    const labels = new Map<string, string[]>();
    for (const [key, value] of next?.map((pair) => JSON.parse(pair) as [string, string]) ?? [])
      labels.set(key, [...(labels.get(key) ?? []), value]);
    report.change({ labels: labels.size > 0 ? Object.fromEntries(labels) : undefined });
  };
  return (
    <>
      {choices.length > 0 && <Checklist label="Labels" choices={choices} chosen={chosen} onChange={choose} />}
      {chosen.map((pair) => (
        <Chip key={pair} title="Remove this label" onRemove={() => choose(chosen.filter((other) => other !== pair))}>
          {(JSON.parse(pair) as string[]).join(': ')}
        </Chip>
      ))}
    </>
  );
}

function MetricFilter() {
  const report = useReport();
  const metric = report.metric?.id;
  if (metric === undefined) return null;
  const canWait = report.hasMetric('cpu') && report.hasMetric('wall');
  return (
    <>
      <Select
        label="Metric"
        value={metric}
        choices={report.summary.value.metrics.map(({ id }) => [id, metricTitle(id)])}
        onChange={(metric) => report.change({ metric })}
      />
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
