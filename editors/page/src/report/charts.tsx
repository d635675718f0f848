// Charts of a session's metrics and series, under the report's filter.
import type { Filter } from '../../../generated/protocol';
import { host } from '../app';
import type { Range } from '../components/brush';
import { Chart, type Mark } from '../components/chart';
import { useLoad } from '../hooks';
import type { Result } from '../shell/client';
import { metricTitle, useReport } from './report';
import type { TableRow } from './table';

const BARS = 120;
/** Fine enough that a bucket seldom holds two of a series' readings. */
const BUCKETS = 2400;
const BUCKETS_IN_A_RATE = 10;
const MOST_MARKS = 200;

/**
 * Loads something for the report's range and threads, or for `window`. That moves as the session grows, which makes
 * for a new revision of the same query rather than a new query.
 */
function useOverTime<T>(
  load: (scope: { session: string; filter: Filter }, signal: AbortSignal) => Promise<T>,
  key: unknown,
  window?: Range,
): T | undefined {
  const report = useReport();
  const { threads } = report.filter.value;
  const scope = { session: report.session, filter: { threads, ...(window ?? report.selection) } };
  const range = window ? Math.round(Math.log2(window.endMs - window.startMs)) : report.selection;
  return useLoad((signal) => load(scope, signal), [key, threads, range], `${report.revision} ${window?.startMs}`).data;
}

/** Time per time reads best as a percentage of one thread, and other amounts per second. */
export function asRate({ values, unit, startMs, endMs }: Result<'timeline/get'>, metric: string) {
  const bucketMs = (endMs - startMs) / values.length;
  if (metric.startsWith('live')) return { values, unit };
  if (unit === 'nanoseconds') return { values: values.map((value) => value / bucketMs / 1e4), unit: 'percent' };
  return { values: values.map((value) => (value * 1e3) / bucketMs), unit: `${unit}/s` };
}

export function MetricChart({ metric, color }: { metric: string; color: string }) {
  const report = useReport();
  const present = report.hasMetric(metric);
  const line = useOverTime(
    async ({ session, filter }, signal) =>
      present && host.request('timeline/get', { session, filter: { ...filter, metric }, buckets: BARS }, signal),
    [metric, present],
  );
  if (!line) return null;
  const title = metricTitle(metric);
  const { values, unit } = asRate(line, metric);
  const series = [{ name: title, values, color }];
  return (
    <Chart kind="bars" title={title} unit={unit} axis={line} series={series} height={84} onSelect={report.select} />
  );
}

interface Marks {
  table: string;
  where?: Filter['where'];
  color: string;
  titleOf: (row: TableRow) => string;
}

/** The newest rows of a table, as marks for a chart. */
export function useMarks({ table, where, color, titleOf }: Marks, window?: Range): Mark[] {
  const present = useReport().hasTable(table);
  const query = { table, grouped: false, sort: { column: 'timeMs', descending: true }, limit: MOST_MARKS };
  const page = useOverTime(
    async ({ session, filter }, signal) =>
      present && host.request('table/rows', { ...query, session, filter: { ...filter, where } }, signal),
    [table, where, present],
    window,
  );
  return page ? page.rows.map((row) => ({ timeMs: Number(row.timeMs), title: titleOf(row), color })) : [];
}

/** Turns a counter's changes into rates, each over the time since the one before, so the first change is left out. */
function ratesOf(changes: (number | null)[], { startMs, endMs }: Range): (number | null)[] {
  const bucketSeconds = (endMs - startMs) / changes.length / 1000;
  let since: number | undefined;
  let sum = 0;
  return changes.map((change, bucket) => {
    if (change === null) return null;
    sum += change;
    if (since !== undefined && bucket - since < BUCKETS_IN_A_RATE) return null;
    const rate = since === undefined ? null : sum / ((bucket - since) * bucketSeconds);
    [since, sum] = [bucket, 0];
    return rate;
  });
}

interface SeriesChartProps {
  title: string;
  /** Series ids and what to call them. Those that the session lacks are left out, and with none, the chart. */
  lines: Record<string, string>;
  kind?: 'lines' | 'stack';
  /** For counters: rates instead of changes. */
  perSecond?: boolean;
  marks?: Mark[];
  /** An axis of its own, on which nothing can be selected. */
  window?: Range;
  height?: number;
}

export function SeriesChart({ lines, window, perSecond, ...chart }: SeriesChartProps) {
  const report = useReport();
  const ids = Object.keys(lines);
  const data = useOverTime(
    (scope, signal) => host.request('series/get', { ...scope, ids, buckets: BUCKETS }, signal),
    ids,
    window,
  );
  const found = ids.flatMap((id) => data?.series.filter((one) => one.id === id) ?? []);
  if (!data || found.length === 0) return null;
  const series = found.map(({ id, name, values }) => ({
    name: lines[id] ?? name,
    values: perSecond ? ratesOf(values, data) : values,
  }));
  // A live chart keeps its place while it waits for its first value.
  if (!window && series.every(({ values }) => values.every((value) => value === null))) return null;
  const unit = `${found[0]?.unit ?? ''}${perSecond ? '/s' : ''}`;
  return (
    <Chart
      height={100}
      {...chart}
      unit={unit}
      axis={data}
      series={series}
      onSelect={window ? undefined : report.select}
    />
  );
}
