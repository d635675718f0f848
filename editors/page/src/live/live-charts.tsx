import type { Range } from '../components/brush';
import { formatDuration, textOf } from '../format';
import { SeriesChart, useMarks } from '../report/charts';
import type { TableRow } from '../report/table';
import { heapLines } from '../report/tabs/collections';

const HEAP = heapLines(['gen-0', 'gen-1', 'gen-2', 'loh', 'poh'].map((part) => `System.Runtime/${part}-size`));

const THROWS = {
  table: 'exceptions',
  color: '--series-4',
  titleOf: (row: TableRow) => `${textOf(row.type)}: ${textOf(row.message)}`,
};
const COLLECTIONS = {
  table: 'gcs',
  color: '--series-6',
  titleOf: (row: TableRow) =>
    `Gen ${textOf(row.generation)} collection, ${formatDuration(Number(row.durationMs))} (${textOf(row.reason)})`,
};

export const MARK_KEYS: [title: string, color: string][] = [
  ['Exception', `var(${THROWS.color})`],
  ['Collection', `var(${COLLECTIONS.color})`],
];

/** Exceptions are marked on the CPU chart, and collections on those of the GC. */
export function LiveCharts({ window, managed }: { window: Range; managed: boolean }) {
  const throws = useMarks(THROWS, window);
  const collections = useMarks(COLLECTIONS, window);
  const chart = (title: string, id: string, more = {}) => (
    <SeriesChart title={title} lines={{ [id]: title }} window={window} {...more} />
  );
  return managed ? (
    <div class="charts">
      {chart('CPU', 'System.Runtime/cpu-usage', { marks: throws })}
      <SeriesChart title="GC heap" kind="stack" lines={HEAP} window={window} marks={collections} />
      {chart('Working set', 'System.Runtime/working-set')}
      {chart('Allocation rate', 'System.Runtime/alloc-rate', { perSecond: true })}
      {chart('Time in GC', 'System.Runtime/time-in-gc', { marks: collections })}
      <SeriesChart title="Types" lines={{ 'Types/loaded': 'Loaded', 'Types/unloaded': 'Unloaded' }} window={window} />
    </div>
  ) : (
    <div class="charts">
      {chart('CPU', 'os/cpu')}
      {chart('Working set', 'os/memory')}
      {chart('Threads', 'os/threads')}
      <SeriesChart
        title="I/O"
        perSecond
        lines={{ 'os/readBytes': 'Read', 'os/writtenBytes': 'Written' }}
        window={window}
      />
    </div>
  );
}
