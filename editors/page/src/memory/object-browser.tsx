// One object at a time: what it holds and who holds it. Opening a reference goes there, and Back returns.
import { useState } from 'preact/hooks';
import type { HeapField, HeapObject } from '../../../generated/protocol';
import { host } from '../app';
import { Button, Tabs } from '../components/controls';
import type { Column } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { PagedGrid, useWindow } from '../components/paged-grid';
import { Tree } from '../components/tree';
import { useQuery } from '../hooks';
import { DUMP, formatBytes, type HeapProps, NodeName, numberColumn } from './heap';
import { Paths } from './paths';

const VIEWS = [
  ['fields', 'Fields'],
  ['incoming', 'Referrers'],
  ['outgoing', 'References'],
  ['paths', 'Paths to roots'],
] as const;
const FIELDS_AT_ONCE = 200;

type Props = HeapProps & { object: string; onOpen: (object: string) => void };

function addressColumn<Row extends { object?: string }>(onOpen: Props['onOpen']): Column<Row> {
  const render = ({ object }: Row) => object && <a onClick={() => onOpen(object)}>{object}</a>;
  return { id: 'object', title: 'Object', width: 140, text: (row) => row.object ?? '', render };
}

const valueColumn: Column<HeapObject> = {
  id: 'value',
  title: 'Value',
  width: 160,
  grow: 1,
  text: (row) => row.value ?? row.preview ?? '',
  render: (row) => row.value ?? <span class="muted">{row.preview}</span>,
};

interface FieldRow extends HeapField {
  id: string;
  childCount: number;
}

/** A reference opens in place, so a chain of objects reads as a tree. */
function Fields({ heap, version, object, onOpen }: Props) {
  // The host pages by elements, and an element that is a struct is several rows.
  const [pageEnds] = useState(() => new Map<string, number>());
  const load = async (parent: FieldRow | undefined, shown: number, signal: AbortSignal) => {
    const path = parent?.id ?? '';
    const offset = shown > 0 ? (pageEnds.get(path) ?? 0) : 0;
    const params = { ...heap, object: parent?.object ?? object, offset, limit: FIELDS_AT_ONCE };
    const { fields, count } = await host.request('heap/object', params, signal);
    const next = Math.min(count, offset + FIELDS_AT_ONCE);
    pageEnds.set(path, next);
    const rows = fields.map((field, index) => ({
      ...field,
      id: `${path}/${shown + index}`,
      childCount: field.object && field.value === undefined ? 1 : 0,
    }));
    return { rows, count: shown + rows.length + count - next };
  };
  const columns: Column<FieldRow>[] = [
    { id: 'name', title: 'Field', width: 170, grow: 1, text: (row) => row.name },
    { id: 'value', title: 'Value', width: 130, grow: 1, text: (row) => row.value ?? '' },
    { id: 'type', title: 'Type', width: 130, grow: 1, text: (row) => row.type },
    addressColumn(onOpen),
  ];
  const empty =
    heap.snapshot === DUMP ? 'It has no fields.' : 'A snapshot holds no values. Take a full dump to see them.';
  return <Tree label="Fields" columns={columns} load={load} query={[heap, object]} revision={version} empty={empty} />;
}

function References({ heap, version, object, direction, onOpen }: Props & { direction: 'incoming' | 'outgoing' }) {
  const query = { ...heap, object, direction };
  const window = useWindow(
    (page, signal) => host.request('heap/references', { ...query, ...page }, signal),
    query,
    version,
  );
  const columns: Column<HeapObject>[] = [
    { id: 'name', title: 'Type', width: 180, grow: 1, text: (row) => row.name, render: (row) => <NodeName {...row} /> },
    { id: 'field', title: 'Field', width: 130, text: (row) => row.field ?? '' },
    addressColumn(onOpen),
    valueColumn,
  ];
  return (
    <PagedGrid
      label="References"
      window={window}
      columns={columns}
      onOpen={(row) => row.object && onOpen(row.object)}
      empty="There are none."
    />
  );
}

export function ObjectBrowser({
  heap,
  version,
  object: first,
  onClose,
}: HeapProps & { object: string; onClose: () => void }) {
  const [trail, setTrail] = useState([first]);
  const [view, setView] = useState<(typeof VIEWS)[number][0]>(heap.snapshot === DUMP ? 'fields' : 'paths');
  const object = trail.at(-1) ?? first;
  const props = { heap, version, object, onOpen: (next: string) => setTrail([...trail, next]) };
  const about = useQuery('heap/object', { ...heap, object, limit: 0 }, version).data;
  const tools = (
    <>
      <Button icon="back" title="Back" onClick={() => (trail.length > 1 ? setTrail(trail.slice(0, -1)) : onClose())} />
      <h3 title={about?.name}>{about?.name}</h3>
      <Spacer />
      <span class="muted">
        {object}
        {about && `, ${formatBytes(about.bytes ?? 0)}, retains ${formatBytes(about.retainedBytes ?? 0)}`}
        {about?.reachable === false && ', garbage'}
      </span>
    </>
  );
  return (
    <Pane tools={tools}>
      {about?.value !== undefined && <pre class="heap-value">{about.value}</pre>}
      <Tabs label="Object" value={view} choices={VIEWS} onChange={setView} />
      {view === 'fields' ? (
        <Fields key={object} {...props} />
      ) : view === 'paths' ? (
        <Paths key={object} heap={heap} version={version} of={{ object }} />
      ) : (
        <References key={object + view} {...props} direction={view} />
      )}
    </Pane>
  );
}

export function Instances({ heap, version, type, example }: HeapProps & { type: string; example?: string }) {
  const [object, setObject] = useState(example);
  const query = { ...heap, type };
  const window = useWindow(
    (page, signal) => host.request('heap/instances', { ...query, ...page }, signal),
    query,
    version,
  );
  if (object)
    return <ObjectBrowser heap={heap} version={version} object={object} onClose={() => setObject(undefined)} />;

  const columns: Column<HeapObject>[] = [
    addressColumn(setObject),
    numberColumn('Size', (row) => row.bytes, formatBytes),
    numberColumn('Retained', (row) => row.retainedBytes, formatBytes),
    ...(heap.snapshot === DUMP ? [valueColumn] : []),
  ];
  return (
    <Pane title={heap.snapshot === DUMP ? 'Instances in the dump' : 'Instances'}>
      <PagedGrid
        label="Instances"
        window={window}
        columns={columns}
        rowClass={(row) => (row.reachable ? undefined : 'muted')}
        onOpen={(row) => setObject(row.object)}
      />
    </Pane>
  );
}
