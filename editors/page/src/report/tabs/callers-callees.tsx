// Who calls a function and whom it calls. Opening either one walks on to it.
import { useState } from 'preact/hooks';
import type { Row } from '../../../../generated/protocol';
import { host } from '../../app';
import { Button } from '../../components/controls';
import { Pane, Split } from '../../components/layout';
import { PagedGrid, useWindow } from '../../components/paged-grid';
import { nameColumn, shareColumn } from '../columns';
import { type FunctionRef, type Place, useReport } from '../report';

function Neighbours({ title, of, onOpen }: { title: 'Callers' | 'Callees'; of: string; onOpen: (row: Row) => void }) {
  const report = useReport();
  const query = { ...report.scope, function: of };
  const window = useWindow(
    async (page, signal) => {
      const all = await host.request('profile/callersCallees', { ...query, ...page }, signal);
      const [rows, count] = title === 'Callers' ? [all.callers, all.callerCount] : [all.callees, all.calleeCount];
      return { rows, count, total: all.total };
    },
    query,
    report.revision,
  );
  return (
    <PagedGrid
      label={title}
      window={window}
      columns={[
        { ...nameColumn(title), width: 160 },
        shareColumn('total', window.data?.total ?? 0, report.formatWeight),
      ]}
      keyOf={(row) => `${of} ${row.function}`}
      search={of}
      onOpen={onOpen}
      empty={`No ${title.toLowerCase()}.`}
    />
  );
}

export function CallersCallees({ start }: { start: FunctionRef & Place }) {
  const report = useReport();
  const [walked, setWalked] = useState<{ start: FunctionRef; steps: Row[] }>();
  const steps = walked?.start === start ? walked.steps : [];
  const current = steps.at(-1) ?? start;
  const back = () => setWalked({ start, steps: steps.slice(0, -1) });
  const walk = { of: current.function, onOpen: (row: Row) => setWalked({ start, steps: [...steps, row] }) };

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
          <Neighbours title="Callers" {...walk} />
          <Neighbours title="Callees" {...walk} />
        </Split>
      </Pane>
    </div>
  );
}
