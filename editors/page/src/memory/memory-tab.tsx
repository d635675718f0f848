// The Memory tab: from "it grows" to the field that holds the objects.
import { useState } from 'preact/hooks';
import type { HeapSnapshot } from '../../../generated/protocol';
import { announce, attempt, host } from '../app';
import { Button, Select, Tabs } from '../components/controls';
import type { Column } from '../components/grid';
import { Pane, Spacer, Split } from '../components/layout';
import { Status } from '../components/status';
import { formatCount, formatMoment, textOf, titleOf } from '../format';
import { useQuery } from '../hooks';
import { useReport } from '../report/report';
import { Table, type TableRow } from '../report/table';
import { StacksButton } from '../report/tabs/stacks-button';
import { Dominators } from './dominators';
import { changeCell, DUMP, formatBytes, type HeapProps } from './heap';
import { LiveCounts } from './live-counts';
import './memory.css';
import { Instances, ObjectBrowser } from './object-browser';
import { Paths } from './paths';

export const MEMORY_TABLES = ['heapTypes', 'heapInspections', 'heapStatics', 'heapSnapshots'];

const VIEWS = [
  ['types', 'Types'],
  ['dominators', 'Dominators'],
  ['inspections', 'Inspections'],
  ['statics', 'Statics'],
  ['counts', 'Live counts'],
] as const;
type View = (typeof VIEWS)[number][0];

const NO_BASELINE = 'none';
const TYPE_COLUMNS = ['type', 'growthBytes', 'countDelta', 'bytesDelta', 'count', 'bytes', 'retainedBytes', 'module'];

/** A heap does not follow the report's time range or threads. */
const UNFILTERED = { startMs: undefined, endMs: undefined, threads: undefined, focus: undefined };

function titleOfSnapshot({ snapshot, timeMs, bytes }: HeapSnapshot): string {
  const facts = [timeMs !== undefined && `at ${formatMoment(timeMs, 100)}`, bytes != null && formatBytes(bytes)];
  return [snapshot === DUMP ? 'Full dump' : `Snapshot ${snapshot}`, ...facts.filter(Boolean)].join(', ');
}

function showChanges(column: Column<TableRow>): Column<TableRow> {
  if (!/Delta$|^growth/.test(column.id)) return column;
  const format = column.id === 'countDelta' ? formatCount : formatBytes;
  return { ...column, ...changeCell((row) => Number(row[column.id]), format) };
}

function nameFaults(column: Column<TableRow>): Column<TableRow> {
  const text = (row: TableRow) => titleOf(textOf(row.kind));
  return column.id === 'kind' ? { ...column, width: 140, text, render: text } : column;
}

interface Selection {
  type?: string;
  object?: string;
}

interface ViewProps extends HeapProps {
  view: View;
  baseline: string;
  hasDump: boolean;
}

function Overview({
  view,
  heap,
  version,
  baseline,
  onSelect,
}: ViewProps & { onSelect: (selected: Selection) => void }) {
  const { snapshot } = heap;
  const selectObject = (row: TableRow) => onSelect({ type: textOf(row.typeId), object: textOf(row.object) });
  const common = { filter: UNFILTERED, params: { snapshot }, revision: version, onOpen: () => undefined };
  if (view === 'dominators') return <Dominators heap={heap} version={version} onType={(type) => onSelect({ type })} />;
  if (view === 'statics') return <Table {...common} table="heapStatics" label="Statics" onCurrent={selectObject} />;
  if (view === 'inspections')
    return (
      <Table
        {...common}
        table="heapInspections"
        label="Inspections"
        adapt={(columns) => columns.map(nameFaults)}
        onCurrent={selectObject}
        empty="None of the usual faults was found."
      />
    );
  return (
    <Table
      {...common}
      key={baseline}
      table="heapTypes"
      label="Types"
      params={{ snapshot, baseline }}
      show={TYPE_COLUMNS}
      tools={<StacksButton metric="liveBytes">Where allocated</StacksButton>}
      adapt={(columns) => columns.map(showChanges)}
      onCurrent={(row) => onSelect({ type: row.count === 0 ? undefined : textOf(row.id) })}
    />
  );
}

/** What the heap lacks. */
function Notes({ heap, version }: HeapProps) {
  const params = { ...heap, table: 'heapTypes', baseline: NO_BASELINE, limit: 0 };
  const notes = useQuery('table/rows', params, version).data?.notes ?? [];
  return notes.length > 0 ? <div class="banner">{notes.join(' ')}</div> : null;
}

/** A list above, and below it why the selected type is alive and what its objects hold. */
function HeapView(props: ViewProps) {
  const { heap, version, hasDump } = props;
  const [{ type, object }, select] = useState<Selection>({});
  const withValues = hasDump && !object ? { ...heap, snapshot: DUMP } : heap;
  const details = type ? (
    <Split key={`${type} ${object}`} direction="row" share={0.5}>
      <Paths heap={heap} version={version} of={{ type }} />
      <Instances heap={withValues} version={version} type={type} example={object} />
    </Split>
  ) : (
    object && <ObjectBrowser key={object} heap={heap} version={version} object={object} onClose={() => select({})} />
  );
  return (
    <>
      <Notes heap={heap} version={version} />
      <Split direction="column" share={0.5}>
        <Overview {...props} onSelect={select} />
        {details || undefined}
      </Split>
    </>
  );
}

function TakeButton(props: {
  method: 'heap/snapshot' | 'heap/dump';
  title: string;
  onTaken: (snapshot: string) => void;
}) {
  const { session } = useReport();
  const [busy, setBusy] = useState(false);
  const take = () =>
    attempt(async () => {
      setBusy(true);
      props.onTaken((await host.request(props.method, { session }).finally(() => setBusy(false))).snapshot);
    });
  return (
    <Button kind={props.method === 'heap/snapshot' ? 'primary' : undefined} disabled={busy} onClick={take}>
      {busy && <span class="spinner" />}
      {props.title}
    </Button>
  );
}

function SnapshotSelect(props: { all: HeapSnapshot[]; value: string; onChange: (snapshot: string) => void }) {
  return <Select label="Snapshot" {...props} choices={props.all.map((one) => [one.snapshot, titleOfSnapshot(one)])} />;
}

function BaselineSelect(props: { others: HeapSnapshot[]; value: string; onChange: (snapshot: string) => void }) {
  const choices = props.others.map(
    ({ snapshot }) => [snapshot, snapshot === DUMP ? 'Against the dump' : `Against snapshot ${snapshot}`] as const,
  );
  return <Select label="Baseline" {...props} choices={[[NO_BASELINE, 'No baseline'], ...choices]} />;
}

export function Memory() {
  const report = useReport();
  const { session } = report;
  const { recording } = report.summary.value;
  const [chosen, setChosen] = useState<{ snapshot?: string; baseline?: string }>({});
  const [wantedView, setView] = useState<View>('types');
  const list = useQuery('heap/list', { session }, `${report.revision} ${chosen.snapshot}`);
  const all = list.data?.snapshots ?? [];
  const snapshots = all.filter(({ snapshot }) => snapshot !== DUMP);
  const dump = all.find(({ snapshot }) => snapshot === DUMP);

  const offered = { types: all[0], dominators: all[0], inspections: all[0], statics: dump, counts: recording };
  const views = VIEWS.filter(([id]) => id === 'types' || offered[id]);
  const view = offered[wantedView] ? wantedView : 'types';
  const usual = view === 'inspections' ? (dump ?? snapshots.at(-1)) : (snapshots.at(-1) ?? dump);
  const current = view === 'statics' ? dump : (all.find(({ snapshot }) => snapshot === chosen.snapshot) ?? usual);
  const baseline =
    chosen.baseline ?? snapshots[snapshots.findIndex((one) => one === current) - 1]?.snapshot ?? NO_BASELINE;

  const tools = (
    <>
      <Tabs label="Memory view" value={view} choices={views} onChange={setView} />
      {current && view !== 'counts' && view !== 'statics' && (
        <SnapshotSelect all={all} value={current.snapshot} onChange={(snapshot) => setChosen({ snapshot })} />
      )}
      {all.length > 1 && view === 'types' && (
        <BaselineSelect
          others={all.filter((one) => one !== current)}
          value={baseline}
          onChange={(next) => setChosen({ ...chosen, baseline: next })}
        />
      )}
      <Spacer />
      {recording && (
        <TakeButton
          method="heap/dump"
          title="Take full dump"
          onTaken={() => announce('The dump was saved. Instances now show their values.')}
        />
      )}
      {recording && (
        <TakeButton method="heap/snapshot" title="Take snapshot" onTaken={(snapshot) => setChosen({ snapshot })} />
      )}
    </>
  );
  return (
    <div class="memory">
      <Pane tools={tools}>
        {view === 'counts' ? (
          <LiveCounts session={session} />
        ) : current ? (
          <HeapView
            key={`${view} ${current.snapshot}`}
            view={view}
            heap={{ session, snapshot: current.snapshot }}
            version={dump?.timeMs ?? 0}
            baseline={baseline}
            hasDump={!!dump}
          />
        ) : (
          <Status of={list}>
            {recording
              ? 'Take a snapshot, let the program grow, and take another. What grew comes first.'
              : 'No heap snapshot was taken while the program ran.'}
          </Status>
        )}
      </Pane>
    </div>
  );
}
