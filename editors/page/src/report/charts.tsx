// Charts of a session's metrics and series, under the report's filter.
import type { Filter } from '../../../generated/protocol';
import type { Range } from '../components/brush';
import { Chart, type Mark } from '../components/chart';
import { useQuery } from '../hooks';
import { metricTitle, useReport } from './report';
import type { TableRow } from './table';

const BUCKETS = 240;
const MOST_MARKS = 200;

/** The report's filter in this range, with nothing that ties it to one metric's stacks. */
function timeFilter({ threads }: Filter, range: Range): Filter {
  return { threads, ...range };
}

export function MetricChart({ metric, color }: { metric: string; color: string }) {
  const report = useReport();
  const { axis, session } = report;
  const unit = report.summary.value.metrics.find(({ id }) => id === metric)?.unit;
  const filter = { ...timeFilter(report.filter.value, axis), metric };
  const { data } = useQuery('timeline/get', unit ? { session, filter, buckets: BUCKETS / 2 } : undefined, axis.endMs);
  const title = metricTitle(metric);
  const series = [{ name: title, values: data?.values ?? [], color }];
  return data ? (
    <Chart kind="bars" title={title} unit={unit} axis={data} series={series} height={84} onSelect={report.select} />
  ) : null;
}

/** The newest rows of a table in a range, as marks for a chart. */
export function useMarks(
  table: string,
  range: Range,
  color: string,
  titleOf: (row: TableRow) => string,
  where?: Filter['where'],
): Mark[] {
  const report = useReport();
  const params = {
    session: report.session,
    table,
    filter: { ...timeFilter(report.filter.value, range), where },
    grouped: false,
    sort: { column: 'timeMs', descending: true },
    limit: MOST_MARKS,
  };
  const { data } = useQuery('table/rows', report.hasTable(table) ? params : undefined, report.revision);
  return data?.rows.map((row) => ({ timeMs: Number(row.timeMs), title: titleOf(row), color })) ?? [];
}

export interface SeriesChartProps {
  title: string;
  /** Series ids and what to call them. Those that the session lacks are left out, and with none, the chart. */
  lines: Record<string, string>;
  kind?: 'lines' | 'stack';
  marks?: Mark[];
  /** A fixed axis, on which nothing can be selected; by default the report's. */
  axis?: Range;
  height?: number;
}

export function SeriesChart({ lines, axis, ...chart }: SeriesChartProps) {
  const report = useReport();
  const ids = Object.keys(lines);
  const range = axis ?? report.axis;
  const { data } = useQuery(
    'series/get',
    { session: report.session, ids, filter: range, buckets: BUCKETS },
    report.revision,
  );
  const found = ids.flatMap((id) => data?.series.filter((one) => one.id === id) ?? []);
  if (!data || found.length === 0) return null;
  const series = found.map(({ id, name, values }) => ({ name: lines[id] ?? name, values }));
  return (
    <Chart
      height={100}
      {...chart}
      unit={found[0]?.unit ?? undefined}
      axis={data}
      series={series}
      onSelect={axis ? undefined : report.select}
    />
  );
}
