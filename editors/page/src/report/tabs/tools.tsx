// The tabs that are a chart and a table, with nothing of their own.
import { useState } from 'preact/hooks';
import { textOf } from '../../format';
import { MetricChart, SeriesChart } from '../charts';

import { useReport } from '../report';
import { Table, trackColumn } from '../table';
import { StacksButton } from './stacks-button';
import { TableModes } from './table-modes';

export function Events() {
  return (
    <TableModes
      modes={[
        { name: 'Every event', table: 'events' },
        {
          name: 'By kind',
          table: 'events',
          params: { groupBy: ['provider', 'name'] },
          show: ['provider', 'name', 'count'],
        },
      ]}
    />
  );
}

export function Allocations() {
  const report = useReport();
  const tools = (
    <>
      <StacksButton metric="allocatedBytes" />
      <StacksButton metric="liveBytes" />
    </>
  );
  return (
    <>
      <MetricChart metric="allocatedBytes" color="--series-2" />
      <Table table="allocations" tools={tools} onOpen={(row) => report.showType(textOf(row.type))} />
    </>
  );
}

export function Exceptions() {
  return (
    <>
      <MetricChart metric="exceptions" color="--series-4" />
      <TableModes
        tools={<StacksButton metric="exceptions" />}
        modes={[
          { name: 'By type and site', table: 'exceptions' },
          {
            name: 'Every throw',
            table: 'exceptions',
            params: { grouped: false },
            sort: { column: 'timeMs' },
            show: ['timeMs', 'thread', 'type', 'message', 'function', 'caughtIn'],
          },
        ]}
      />
    </>
  );
}

export function Tasks() {
  const { axis } = useReport();
  const track = trackColumn(axis, (row) => (/fault|cancel/i.test(textOf(row.status)) ? '--series-4' : '--series-3'));
  return (
    <TableModes
      modes={[
        {
          name: 'Every task',
          table: 'tasks',
          show: ['name', 'status', 'startMs', 'durationMs'],
          adapt: (shown) => [...shown, track],
        },
        {
          name: 'By name',
          table: 'tasks',
          params: { groupBy: ['name'] },
          show: ['name', 'count', 'durationMs', 'function'],
        },
      ]}
    />
  );
}

export function Files() {
  const report = useReport();
  const [path, setPath] = useState<string>();
  const filter = path === undefined ? {} : { labels: { file: [path] } };
  const tools = ['ioWait', 'readBytes', 'writtenBytes'].map((metric) => (
    <StacksButton key={metric} metric={metric} filter={filter} />
  ));
  return (
    <>
      <div class="charts">
        <SeriesChart title="Bytes" perSecond lines={{ 'os/readBytes': 'Read', 'os/writtenBytes': 'Written' }} />
        <SeriesChart title="Operations" perSecond lines={{ 'os/reads': 'Reads', 'os/writes': 'Writes' }} />
      </div>
      {report.hasTable('files') && (
        <Table
          table="files"
          tools={tools}
          onCurrent={(row) => setPath(textOf(row.path))}
          onOpen={(row) => report.showStacks({ metric: 'ioWait', labels: { file: [textOf(row.path)] } })}
        />
      )}
    </>
  );
}
