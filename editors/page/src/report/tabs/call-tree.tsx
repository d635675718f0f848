import { useRef, useState } from 'preact/hooks';
import type { TreeRow as Row } from '../../../../generated/protocol';
import { host } from '../../app';
import { Button } from '../../components/controls';
import type { Column } from '../../components/grid';
import { Pane, Spacer } from '../../components/layout';
import { Tree } from '../../components/tree';
import { functionColumns, moduleColumn, nameColumn, placeColumn, weightColumn } from '../columns';
import { useReport } from '../report';

/** Here a row's total is the part of its root's self weight that came through it. */
function invertedColumns(total: number, format: (weight: number) => string): Column<Row>[] {
  const weight = weightColumn<Row>('self', 'Self', (row) => row.total, total, format);
  return [nameColumn(), weight, moduleColumn, placeColumn];
}

function StackTree({ method, label }: { method: 'profile/callTree' | 'profile/bottomUp'; label: string }) {
  const report = useReport();
  const { scope } = report;
  const [total, setTotal] = useState(0);
  const [selected, setSelected] = useState<Row[]>([]);
  const shown = useRef<number>();
  const current = selected.at(-1);
  const inverted = method === 'profile/bottomUp';

  const load = async (node: Row | undefined, offset: number, signal: AbortSignal) => {
    // While the session grows, callees must be of their callers' moment, or they would outweigh them.
    const revision = node || offset > 0 ? shown.current : undefined;
    const page = await host.request(method, { ...scope, node: node?.id, offset, revision }, signal);
    shown.current = page.revision;
    setTotal(page.total);
    // Inverted, the hot path leads up to main and would push the other roots off the screen.
    return inverted && !node ? { ...page, rows: page.rows.filter((row) => row.depth === 0) } : page;
  };
  const tools = (
    <>
      <Button disabled={!current} onClick={() => current && report.open(current)}>
        Open source
      </Button>
      <Button disabled={!current} onClick={() => current && report.examine(current)}>
        Callers and callees
      </Button>
      <Button
        disabled={!current}
        title="Keeps the samples that contain the selected functions"
        onClick={() => report.focusOn(selected)}
      >
        Focus
      </Button>
      <Spacer />
      <span class="muted total">Total {report.formatWeight(total)}</span>
    </>
  );
  return (
    <Pane tools={tools}>
      <Tree<Row>
        label={label}
        multiple
        columns={
          inverted
            ? invertedColumns(total, report.formatWeight)
            : functionColumns(['total', 'self'], total, report.formatWeight)
        }
        load={load}
        query={scope}
        revision={report.revision}
        startAt={(row) => !inverted && row.hot}
        onSelect={setSelected}
        onOpen={report.open}
        empty={report.noSamples}
      />
    </Pane>
  );
}

export const CallTree = () => <StackTree method="profile/callTree" label="Call tree" />;
export const BottomUp = () => <StackTree method="profile/bottomUp" label="Bottom-up tree" />;
