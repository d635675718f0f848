// The metric over the whole session, on which the time range of every view is chosen.
import { useRef } from 'preact/hooks';
import { host } from '../app';
import type { Range } from '../components/brush';
import { Chart } from '../components/chart';
import { clamp } from '../format';
import { useLoad, useSize } from '../hooks';
import { asRate } from './charts';
import { metricTitle, type Report, useReport } from './report';

const PIXELS_PER_BUCKET = 4;
const FEWEST_BUCKETS = 30;
/** With fewer samples than this in a bucket, the bars would show the sampling rather than the program. */
const SAMPLES_PER_BUCKET = 20;

function countBuckets({ metric, whole, summary }: Report, { startMs, endMs }: Range, widthPx: number): number {
  const samples = ((metric?.count ?? 0) * (endMs - startMs)) / whole.endMs;
  const buckets = clamp(samples / SAMPLES_PER_BUCKET, FEWEST_BUCKETS, widthPx / PIXELS_PER_BUCKET);
  // The fleet sums its samples in steps, between which finer buckets would be empty.
  const stepMs = 1000 * Number(summary.value.info.stepSeconds);
  return Math.ceil(stepMs > 0 ? (endMs - startMs) / stepMs : buckets);
}

export function Timeline({ zoom }: { zoom?: Range }) {
  const report = useReport();
  const element = useRef<HTMLDivElement>(null);
  const { width } = useSize(element);
  const { metric, whole } = report;
  const filter = { ...report.filter.value, startMs: zoom?.startMs, endMs: zoom?.endMs };

  const { data } = useLoad(
    async (signal) => {
      if (!metric || width === 0) return undefined;
      const buckets = countBuckets(report, zoom ?? whole, width);
      const line = await host.request('timeline/get', { session: report.session, filter, buckets }, signal);
      const { values, unit } = asRate(line, metric.id);
      return { axis: line, unit, series: [{ name: metricTitle(metric.id), values, color: '--series-0' }] };
    },
    [filter, metric?.id, width],
    report.revision,
  );
  return (
    <div ref={element} class="timeline">
      <Chart
        kind="bars"
        height={metric ? 92 : 48}
        axis={whole}
        series={[]}
        {...data}
        selection={report.selection}
        onSelect={report.select}
      />
    </div>
  );
}
