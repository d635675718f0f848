// Counters and meters: their figures, and a chart of each one selected.
import { useState } from 'preact/hooks';
import { host } from '../../app';
import type { Range } from '../../components/brush';
import { Menu } from '../../components/controls';
import { Split } from '../../components/layout';
import { saveAs } from '../../components/path-picker';

import { textOf } from '../../format';
import { SeriesChart } from '../charts';
import { useReport } from '../report';
import { Table, type TableRow } from '../table';

const MOST_CHARTS = 12;
const FORMATS = [
  ['csv', 'CSV'],
  ['json', 'JSON'],
] as const;

export function Counters({ window }: { window?: Range }) {
  const report = useReport();
  const [selected, setSelected] = useState<TableRow[]>([]);
  const exportAs = (format: 'csv' | 'json') =>
    saveAs(`counters.${format}`, (path) => host.request('counters/export', { ...report.scope, format, path }));
  const chart = (row: TableRow) => {
    const title = `${textOf(row.name)} ${textOf(row.tags)}`;
    return <SeriesChart key={row.id} title={title} lines={{ [textOf(row.id)]: title }} window={window} />;
  };
  return (
    <Split direction="column">
      <Table
        table="counters"
        multiple
        filter={window}
        show={['provider', 'name', 'tags', 'kind', 'last', 'min', 'avg', 'max']}
        tools={
          <>
            <Menu label="Export values" choices={FORMATS} onChoose={exportAs} />
            <span class="muted hint">Select counters to chart them</span>
          </>
        }
        onSelect={setSelected}
        onOpen={undefined}
      />
      {selected.length > 0 && (
        <div class="scroll">
          <div class="charts">{selected.slice(-MOST_CHARTS).map(chart)}</div>
        </div>
      )}
    </Split>
  );
}
