// A tree whose nodes load when they are opened. What the user opened stays open when the data changes.
import type { ComponentChildren } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import { formatCount } from '../format';
import { useLoad } from '../hooks';
import { type Column, Grid, type GridOptions } from './grid';
import { Icon } from './icon';
import { Status } from './status';
import { Branches, type Line, type Loader, ROOT, type TreeRow, type Wishes } from './tree-branches';

const INDENT = 14;
/** In percent of the first column. */
const WIDEST_INDENT = 40;

interface Props<Row> extends Omit<GridOptions<Row>, 'rowClass'> {
  columns: Column<Row>[];
  load: Loader<Row>;
  /** Everything that `load` depends on, as JSON. */
  query: unknown;
  revision?: unknown;
  /** The row to start on is the last one for which this holds. */
  startAt?: (row: Row) => boolean;
  /** The levels that are open at first, whatever the replies hold. */
  openDepth?: number;
  empty?: ComponentChildren;
}

/** The columns for lines, the first with the indentation and the arrow. */
function columnsForLines<Row>(columns: Column<Row>[], onScreen: Line<Row>[], toggle: (line: Line<Row>) => void) {
  // Far down a deep tree, indent from the shallowest row on screen rather than from the root.
  const depths = onScreen.map((line) => line.depth);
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
  return columns.map(lift);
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

  const onScreen = lines.slice(visible[0], (visible[1] ?? 0) + 1);

  return (
    <div class="pane" onPointerDownCapture={take} onKeyDownCapture={take} onWheelCapture={take}>
      <Grid<Line<Row>>
        {...grid}
        role="treegrid"
        columns={columnsForLines(columns, onScreen, toggle)}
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
