// A table with the whole of its current row below it: every field, and the stack.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Button } from '../components/controls';
import { Grid } from '../components/grid';
import { Facts, Pane, Split } from '../components/layout';
import { Status } from '../components/status';
import { useQuery } from '../hooks';
import { moduleColumn, nameColumn, placeColumn } from './columns';
import { useReport } from './report';
import { cellText, Table, type TableColumn, type TableProps, type TableRow } from './table';

export interface Current {
  row: TableRow;
  columns: TableColumn[];
}

export function Stack({ stack }: { stack: string }) {
  const report = useReport();
  const loaded = useQuery('stack/get', { ...report.scope, stack });
  const frames = loaded.data?.frames ?? [];
  return (
    <Pane>
      <Grid<(typeof frames)[number]>
        label="Stack"
        columns={[nameColumn('Stack, innermost first'), moduleColumn, placeColumn]}
        count={frames.length}
        rowAt={(index) => frames[index]}
        keyOf={(_, index) => `${stack} ${index}`}
        onOpen={report.open}
      >
        <Status of={loaded}>No stack was recorded.</Status>
      </Grid>
    </Pane>
  );
}

function RowFacts({ row, columns }: Current) {
  const report = useReport();
  const facts = columns.flatMap((column) =>
    column.type === 'stack' || column.type === 'function'
      ? []
      : [[column.title, cellText(report, column, row)] as const],
  );
  return (
    <div class="scroll" tabIndex={0} role="group" aria-label="Details">
      <Facts facts={facts} />
    </div>
  );
}

export function RowDetails({ row, columns, direction = 'row' }: Current & { direction?: 'row' | 'column' }) {
  return (
    <Split direction={direction} share={0.5}>
      <RowFacts row={row} columns={columns} />
      {typeof row.stack === 'string' && <Stack stack={row.stack} />}
    </Split>
  );
}

interface Props extends TableProps {
  details?: (current: Current) => ComponentChildren;
}

export function DetailedTable({ details = (current) => <RowDetails {...current} />, ...table }: Props) {
  const [current, setCurrent] = useState<Current>();
  const onCurrent = (row: TableRow, columns: TableColumn[]) => {
    setCurrent({ row, columns });
    table.onCurrent?.(row, columns);
  };
  return (
    <Split direction="column" share={0.55}>
      <Table {...table} onCurrent={onCurrent} />
      {current && (
        <div class="pane closable">
          {details(current)}
          <Button kind="quiet" icon="close" title="Close the details" onClick={() => setCurrent(undefined)} />
        </div>
      )}
    </Split>
  );
}
