import type { Range } from '../components/brush';
import { formatDuration, textOf } from '../format';
import { SeriesChart, useMarks } from '../report/charts';
import { heapLines } from '../report/tabs/collections';

const HEAP = heapLines(['gen-0', 'gen-1', 'gen-2', 'loh', 'poh'].map((part) => `System.Runtime/${part}-size`));

/** Exceptions are marked on the CPU chart, and collections on those of the GC. */
export function LiveCharts({ axis, managed }: { axis: Range; managed: boolean }) {
  const throws = useMarks('exceptions', axis, '--series-4', (row) => `${textOf(row.type)}: ${textOf(row.message)}`);
  const collections = useMarks(
    'gcs',
    axis,
    '--series-6',
    (row) =>
      `Gen ${textOf(row.generation)} collection, ${formatDuration(Number(row.durationMs))} (${textOf(row.reason)})`,
  );
  const chart = (title: string, id: string, more = {}) => (
    <SeriesChart title={title} lines={{ [id]: title }} axis={axis} {...more} />
  );
  return managed ? (
    <div class="charts">
      {chart('CPU', 'System.Runtime/cpu-usage', { marks: throws })}
      <SeriesChart title="GC heap" kind="stack" lines={HEAP} axis={axis} marks={collections} />
      {chart('Working set', 'System.Runtime/working-set')}
      {chart('Allocation rate', 'System.Runtime/alloc-rate')}
      {chart('Time in GC', 'System.Runtime/time-in-gc', { marks: collections })}
      <SeriesChart title="Types" lines={{ 'Types/loaded': 'Loaded', 'Types/unloaded': 'Unloaded' }} axis={axis} />
    </div>
  ) : (
    <div class="charts">
      {chart('CPU', 'os/cpu')}
      {chart('Working set', 'os/memory')}
      {chart('Threads', 'os/threads')}
      <SeriesChart title="I/O" lines={{ 'os/readBytes': 'Read', 'os/writtenBytes': 'Written' }} axis={axis} />
    </div>
  );
}
