// Who keeps what alive, as a tree and as a treemap of that tree.
import { useRef, useState } from 'preact/hooks';
import type { HeapTreeRow } from '../../../generated/protocol';
import { host } from '../app';
import { Button } from '../components/controls';
import { Pane, Split } from '../components/layout';
import { Status } from '../components/status';
import { Tree } from '../components/tree';
import { formatShare, plural } from '../format';
import { useQuery, useSize } from '../hooks';
import { formatBytes, type HeapProps, numberColumn, shortName } from './heap';
import { holderColumn } from './paths';
import { type Box, squarify } from './squarify';

const LABEL_HEIGHT = 18;
const PADDING = 3;
const LEAST_SIDE = 5;
const COLORS = 7;

type Props = HeapProps & { onType: (type: string | undefined) => void };

interface Cell {
  row: HeapTreeRow;
  box: Box;
  level: number;
  color: number;
}

/** Parents come first, so that their children are drawn over them. */
function layOut(rows: HeapTreeRow[], top: string | null, total: number, whole: Box): Cell[] {
  const children = new Map<string | null, HeapTreeRow[]>();
  for (const row of rows) if (!children.get(row.parent)?.push(row)) children.set(row.parent, [row]);

  const cells: Cell[] = [];
  const place = (parent: string | null, size: number, within: Box, above?: Cell) => {
    const own = children.get(parent) ?? [];
    const sizes = own.map((row) => row.retainedBytes ?? 0);
    squarify(sizes, size, within).forEach((box, index) => {
      const row = own[index];
      if (!row || Math.min(box.width, box.height) < LEAST_SIDE) return;
      const cell = { row, box, level: above ? above.level + 1 : 0, color: above?.color ?? index % COLORS };
      const [width, height] = [box.width - 2 * PADDING - 1, box.height - LABEL_HEIGHT - PADDING - 1];
      cells.push(cell);
      if (Math.min(width, height) >= LABEL_HEIGHT)
        place(row.id, row.retainedBytes ?? 0, { x: box.x + PADDING, y: box.y + LABEL_HEIGHT, width, height }, cell);
    });
  };
  place(top, total, whole);
  return cells;
}

function Treemap({ heap, version, onType }: Props) {
  const element = useRef<HTMLDivElement>(null);
  const [trail, setTrail] = useState<HeapTreeRow[]>([]);
  const top = trail.at(-1);
  const map = useQuery('heap/treemap', { ...heap, node: top?.id, depth: 10 }, version);
  const { rows = [], total = 0 } = (!map.loading && map.data) || {};
  const cells = layOut(rows, top?.id ?? null, total, { x: 0, y: 0, ...useSize(element) });

  const renderCell = ({ row, box, level, color }: Cell) => {
    const size = formatBytes(row.retainedBytes ?? 0);
    const objects = row.kind === 'object' ? `${plural(row.count, 'object')}, ` : '';
    return (
      <button
        key={row.id}
        class={row.kind === 'object' ? '' : 'heap-root'}
        title={`${row.name}\n${objects}${size} retained, ${formatShare(row.retainedBytes ?? 0, total)}`}
        tabIndex={level === 0 ? 0 : -1}
        style={{
          left: box.x,
          top: box.y,
          width: box.width - 1,
          height: box.height - 1,
          '--color': `var(--series-${row.kind === 'unreachable' ? COLORS : color})`,
          '--strength': `${Math.min(62, 18 + 10 * level)}%`,
        }}
        onClick={() => (row.childCount > 0 ? setTrail([...trail, row]) : onType(row.typeId))}
      >
        {box.width > 40 && box.height >= LABEL_HEIGHT && (
          <span>
            {row.kind === 'object' ? shortName(row.name) : row.name} · {size}
          </span>
        )}
      </button>
    );
  };
  const tools = (
    <>
      <Button icon="back" title="Zoom out" disabled={!top} onClick={() => setTrail(trail.slice(0, -1))} />
      <h3>{top?.name ?? 'Whole heap'}</h3>
      <span class="muted">{formatBytes(total)}. Click to zoom in.</span>
    </>
  );
  return (
    <Pane tools={tools}>
      <div ref={element} class="treemap" role="group" aria-label="Treemap">
        {cells.length > 0 ? cells.map(renderCell) : <Status of={map}>Nothing here is large enough to draw.</Status>}
      </div>
    </Pane>
  );
}

export function Dominators({ heap, version, onType }: Props) {
  const columns = [
    holderColumn('Holder'),
    numberColumn<HeapTreeRow>('Retained', (row) => row.retainedBytes, formatBytes),
    numberColumn<HeapTreeRow>('Count', (row) => (row.kind === 'object' ? row.count : undefined)),
  ];
  return (
    <Split direction="row" share={0.42}>
      <Tree
        label="Dominator tree"
        columns={columns}
        query={heap}
        revision={version}
        load={(node, offset, signal) => host.request('heap/dominators', { ...heap, node: node?.id, offset }, signal)}
        onSelect={(rows) => onType(rows.at(-1)?.typeId)}
      />
      <Treemap heap={heap} version={version} onType={onType} />
    </Split>
  );
}
