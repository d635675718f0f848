// The metric over the whole session, on which the time range of every view is chosen.
import { useRef } from 'preact/hooks';
import { host } from '../app';
import type { Range } from '../components/brush';
import { Chart } from '../components/chart';
import { clamp } from '../format';
import { useLoad, useSize } from '../hooks';
import { metricTitle, useReport } from './report';

const PIXELS_PER_BUCKET = 4;
/** With fewer samples than this in a bucket, the bars would show the sampling rather than the program. */
const SAMPLES_PER_BUCKET = 20;

/** Time per time reads best as a percentage of one thread, and other amounts per second. */
function asRate(values: number[], { startMs, endMs }: Range, metric: string, unit: string) {
  const bucketMs = (endMs - startMs) / values.length;
  if (metric.startsWith('live')) return { values, unit };
  if (unit === 'nanoseconds') return { values: values.map((value) => value / bucketMs / 1e4), unit: 'percent' };
  return { values: values.map((value) => (value * 1e3) / bucketMs), unit: `${unit}/s` };
}

export function Timeline({ zoom }: { zoom?: Range }) {
  const report = useReport();
  const element = useRef<HTMLDivElement>(null);
  const { width } = useSize(element);
  const { metric, whole } = report;
  const share = zoom ? (zoom.endMs - zoom.startMs) / whole.endMs : 1;
  const filter = { ...report.filter.value, startMs: zoom?.startMs, endMs: zoom?.endMs };

  const { data } = useLoad(
    async (signal) => {
      if (!metric || width === 0) return undefined;
      const buckets = Math.round(clamp((share * metric.count) / SAMPLES_PER_BUCKET, 60, width / PIXELS_PER_BUCKET));
      const line = await host.request('timeline/get', { session: report.session, filter, buckets }, signal);
      const { values, unit } = asRate(line.values, line, metric.id, metric.unit);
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
