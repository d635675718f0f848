// Who calls a function and whom it calls. Opening either one walks on to it.
import { useState } from 'preact/hooks';
import type { Row } from '../../../../generated/protocol';
import { Button } from '../../components/controls';
import { Grid } from '../../components/grid';
import { Pane, Split } from '../../components/layout';
import { Status } from '../../components/status';
import { useQuery } from '../../hooks';
import { nameColumn, shareColumn } from '../columns';
import { type FunctionRef, type Place, useReport } from '../report';

export function CallersCallees({ start }: { start: FunctionRef & Place }) {
  const report = useReport();
  const [walked, setWalked] = useState<{ start: FunctionRef; steps: Row[] }>();
  const steps = walked?.start === start ? walked.steps : [];
  const current = steps.at(-1) ?? start;
  const loaded = useQuery('profile/callersCallees', { ...report.scope, function: current.function }, report.revision);
  const back = () => setWalked({ start, steps: steps.slice(0, -1) });

  const list = (title: string, rows: Row[] = []) => (
    <Grid<Row>
      label={title}
      columns={[
        { ...nameColumn(title), width: 120 },
        shareColumn('total', loaded.data?.total ?? 0, report.formatWeight),
      ]}
      count={rows.length}
      rowAt={(index) => rows[index]}
      keyOf={(row) => `${current.function} ${row.function}`}
      onOpen={(row) => setWalked({ start, steps: [...steps, row] })}
    >
      <Status of={loaded}>No {title.toLowerCase()}.</Status>
    </Grid>
  );
  const tools = (
    <>
      <Button kind="quiet" icon="back" title="Back (Backspace)" disabled={steps.length === 0} onClick={back} />
      <Button onClick={() => report.open(current)}>Open source</Button>
      <Button
        kind="quiet"
        icon="close"
        title="Close callers and callees"
        onClick={() => (report.examined.value = undefined)}
      />
    </>
  );
  return (
    <div class="pane walk" onKeyDown={(event) => event.key === 'Backspace' && back()}>
      <Pane title={current.name} tools={tools}>
        <Split direction="row" share={0.5}>
          {list('Callers', loaded.data?.callers)}
          {list('Callees', loaded.data?.callees)}
        </Split>
      </Pane>
    </div>
  );
}
