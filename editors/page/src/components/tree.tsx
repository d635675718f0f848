// A tree whose nodes load when they are opened. What the user opened stays open when the data changes.
import type { ComponentChildren } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { formatCount } from '../format';
import { useLoad } from '../hooks';
import { type Column, Grid, type GridOptions } from './grid';
import { Icon } from './icon';
import { Status } from './status';

export interface TreeRow {
  id: string;
  parent?: string | null;
  /** Not needed when the first reply is the whole tree. */
  childCount?: number;
}

/** Children of one node, and any of their descendants that are to show at once, parents first. */
export interface TreePage<Row> {
  rows: Row[];
  /** The number of children, if these are only some. */
  count?: number;
}

interface Props<Row> extends Omit<GridOptions<Row>, 'rowClass'> {
  /** The first column gets the indentation and the arrow. */
  columns: Column<Row>[];
  /** Loads the roots if `node` is undefined. */
  load: (node: Row | undefined, offset: number, signal: AbortSignal) => Promise<TreePage<Row>>;
  /** Everything that `load` depends on, as JSON. */
  query: unknown;
  revision?: unknown;
  /** The row to start on is the last one for which this holds. */
  startAt?: (row: Row) => boolean;
  /** The levels that are open at first, whatever the replies hold. */
  openDepth?: number;
  empty?: ComponentChildren;
}

/** A row on screen. With `more`, it stands for the children of `row` that are not loaded. */
interface Line<Row> {
  row: Row | undefined;
  depth: number;
  open?: boolean;
  more?: number;
}

interface Branch<Row> {
  rows: Row[];
  count: number;
}

/** What the user chose, by node id: 0 for closed, else the least number of children to show. */
type Wishes = ReadonlyMap<string, number>;

const ROOT = '';
const INDENT = 14;
/** In percent of the first column. */
const WIDEST_INDENT = 40;

class Branches<Row extends TreeRow> {
  private readonly known = new Map<string, Branch<Row>>();

  constructor(
    private readonly load: Props<Row>['load'],
    private readonly openDepth: number,
  ) {}

  private async extend(node: Row | undefined, signal: AbortSignal): Promise<void> {
    const id = node?.id ?? ROOT;
    const before = this.known.get(id)?.rows ?? [];
    const { rows, count } = await this.load(node, before.length, signal);
    const own: Branch<Row> = { rows: [...before], count: 0 };
    const seen = new Map<string, Row>();
    for (const row of rows) {
      const parent = seen.get(row.parent ?? ROOT);
      const branch = parent ? (this.known.get(parent.id) ?? { rows: [], count: parent.childCount ?? 0 }) : own;
      branch.rows.push(row);
      if (parent) this.known.set(parent.id, branch);
      seen.set(row.id, row);
    }
    own.count = rows.length === 0 ? before.length : (count ?? node?.childCount ?? 0);
    this.known.set(id, own);
  }

  /** The lines to show, and the nodes that must load first. It keeps its own stack, as trees can be very deep. */
  private walk(wishes: Wishes): { lines: Line<Row>[]; missing: (Row | undefined)[] } {
    const lines: Line<Row>[] = [];
    const missing: (Row | undefined)[] = [];
    const stack: Line<Row>[] = [{ row: undefined, depth: -1, open: true }];
    for (let line = stack.pop(); line; line = stack.pop()) {
      if (line.depth >= 0) lines.push(line);
      if (!line.open) continue;
      const id = line.row?.id ?? ROOT;
      const branch = this.known.get(id);
      if (!branch || branch.rows.length < Math.min(branch.count, wishes.get(id) ?? 0)) missing.push(line.row);
      if (!branch) continue;
      const depth = line.depth + 1;
      if (branch.count > branch.rows.length)
        stack.push({ row: line.row, depth, more: branch.count - branch.rows.length });
      for (const row of [...branch.rows].reverse()) {
        const loaded = this.known.has(row.id);
        const open = !!(wishes.get(row.id) ?? (loaded || depth < this.openDepth));
        stack.push({ row, depth, open: loaded || row.childCount ? open : undefined });
      }
    }
    return { lines, missing };
  }

  async lines(wishes: Wishes, signal: AbortSignal): Promise<Line<Row>[]> {
    for (;;) {
      const { lines, missing } = this.walk(wishes);
      if (missing.length === 0) return lines;
      await Promise.all(missing.map((node) => this.extend(node, signal)));
    }
  }

  loadedUnder(id: string): number {
    return this.known.get(id)?.rows.length ?? 0;
  }
}

export function Tree<Row extends TreeRow>(props: Props<Row>) {
  const { columns, load, query, revision, startAt, openDepth = 0, empty, ...grid } = props;
  const [wishes, setWishes] = useState<Wishes>(new Map());
  const [visible, setVisible] = useState([0, 0]);
  const branches = useMemo(() => new Branches(load, openDepth), [JSON.stringify(query), revision]);
  const loaded = useLoad((signal) => branches.lines(wishes, signal), [query, [...wishes]], revision);
  const lines = loaded.data ?? [];

  // The cursor follows the starting row until the user takes over, and again when their row is filtered away.
  const taken = useRef<{ id?: string }>();
  const take = () => (taken.current ??= {});
  const reveal = useMemo(() => {
    const id = taken.current?.id;
    if (taken.current && (id === undefined || lines.some((line) => line.row?.id === id))) return undefined;
    const index = lines.map((line) => !line.more && !!line.row && !!startAt?.(line.row)).lastIndexOf(true);
    return index < 0 ? undefined : { index };
  }, [loaded.data]);
  const onSelect = (chosen: Line<Row>[]) => {
    const rows = chosen.flatMap((line) => (line.row && !line.more ? [line.row] : []));
    if (taken.current) taken.current.id = rows.at(-1)?.id;
    grid.onSelect?.(rows);
  };

  const toggle = ({ row, open, more }: Line<Row>) => {
    const id = row?.id ?? ROOT;
    // Closing a node may hide the selected row, which is no reason to move the cursor.
    taken.current = {};
    setWishes(new Map(wishes).set(id, more ? branches.loadedUnder(id) + 1 : open ? 0 : 1));
  };
  const onKey = (key: string, line: Line<Row>, index: number) => {
    if (key !== 'ArrowLeft' && key !== 'ArrowRight') return undefined;
    if (key === 'ArrowRight' && line.open) return index + 1;
    if (key === 'ArrowLeft' && !line.open) {
      const parent = lines
        .slice(0, index)
        .map((above) => above.depth)
        .lastIndexOf(line.depth - 1);
      return parent < 0 ? index : parent;
    }
    if (line.open !== undefined || line.more) toggle(line);
    return index;
  };

  // Far down a deep tree, indent from the shallowest row on screen rather than from the root.
  const depths = lines.slice(visible[0], (visible[1] ?? 0) + 1).map((line) => line.depth);
  const base = Math.min(...depths);
  const step = `min(${INDENT}px, ${WIDEST_INDENT / Math.max(1, Math.max(...depths) - base)}%)`;

  const lift = (column: Column<Row>, position: number): Column<Line<Row>> => {
    const text = ({ row, more }: Line<Row>) =>
      more ? (position === 0 ? `${formatCount(more)} more…` : '') : row ? column.text(row) : '';
    const cell = (line: Line<Row>) => (line.row && !line.more && column.render ? column.render(line.row) : text(line));
    const first = (line: Line<Row>) => (
      <>
        <span
          class={`twisty ${line.open ? 'open' : ''}`}
          style={{ marginLeft: `calc(${Math.max(0, line.depth - base)} * ${step})` }}
          onClick={() => line.open !== undefined && toggle(line)}
          onDblClick={(event) => event.stopPropagation()}
        >
          {line.open !== undefined && <Icon name="chevron" />}
        </span>
        {line.more ? <a onClick={() => toggle(line)}>{text(line)}</a> : cell(line)}
      </>
    );
    return { ...column, text, render: position === 0 ? first : cell };
  };

  return (
    <div class="pane" onPointerDownCapture={take} onKeyDownCapture={take} onWheelCapture={take}>
      <Grid<Line<Row>>
        {...grid}
        role="treegrid"
        columns={columns.map(lift)}
        count={lines.length}
        rowAt={(index) => lines[index]}
        keyOf={(line) => `${line.more ? 'more' : 'row'} ${line.row?.id}`}
        rowAria={(line) => ({ 'aria-level': line.depth + 1, 'aria-expanded': line.open })}
        reveal={reveal}
        busy={loaded.loading}
        onKey={onKey}
        onVisible={(first, last) => setVisible([first, last])}
        onOpen={(line) => (line.more || !line.row || !grid.onOpen ? toggle(line) : grid.onOpen(line.row))}
        onSelect={onSelect}
      >
        <Status of={loaded}>{empty}</Status>
      </Grid>
    </div>
  );
}
