// The flame graph. It asks for the bars that are wide enough to see, and asks again as the view moves.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { theme } from '../app';
import { Button, SearchBox } from '../components/controls';
import { Facts, Legend, Pane, Spacer } from '../components/layout';
import { Status } from '../components/status';
import { formatCount, formatShare, matches } from '../format';
import { useLoad } from '../hooks';
import { type FlameRequest, keyHandler, pointerHandlers, type Position, usePosition } from './navigation';
import { BAR_HEIGHT, type Bar, barAt, paint, weightUnder } from './paint';

interface Props<B> {
  load: (request: FlameRequest, signal: AbortSignal) => Promise<{ bars: B[]; total: number }>;
  /** Everything that `load` depends on, as JSON. */
  query: unknown;
  revision?: unknown;
  colorOf: (bar: B) => string;
  describe: (bar: B) => [name: string, value: string][];
  legend: [title: string, color: string][];
  /** Ctrl and Enter, or Ctrl and a click. */
  onOpen?: (bar: B) => void;
  /** A deep graph starts scrolled to the first wide bar for which this holds. */
  startAt?: (bar: B) => boolean;
  empty: ComponentChildren;
}

function arrange<B extends Bar>({ bars, total }: { bars: B[]; total: number }, node?: string) {
  const rows = bars.reduce((most, bar) => Math.max(most, bar.depth + 1), 0);
  return { bars, rows, total: bars.find((bar) => bar.id === node)?.total ?? total };
}

function Tooltip({ x, y, name, facts }: { x: number; y: number; name: string; facts: [string, string][] }) {
  const across = x < innerWidth / 2 ? { left: x + 14 } : { right: innerWidth - x + 14 };
  const down = y < innerHeight - 160 ? { top: y + 16 } : { bottom: innerHeight - y + 16 };
  return (
    <div class="tooltip" role="tooltip" style={{ ...across, ...down }}>
      <b>{name}</b>
      <Facts facts={facts} />
    </div>
  );
}

function Tools({ position, legend }: { position: Position; legend: Props<Bar>['legend'] }) {
  const { zoom, request } = position;
  return (
    <>
      {request.node && (
        <Button icon="back" title="Back (Backspace)" onClick={position.back}>
          Back
        </Button>
      )}
      {(request.node ?? zoom > 1) && (
        <Button title="Show all (Home)" onClick={position.showAll}>
          Show all
        </Button>
      )}
      {zoom > 1 && <span class="muted">Zoom {formatCount(zoom)}×</span>}
      <Spacer />
      <Legend keys={legend} />
    </>
  );
}

function StatusBar({ name, facts = [] }: { name?: string; facts?: [string, string][] }) {
  const hints = 'Wheel zooms · drag pans and scrolls · double click shows one call · Ctrl+click opens the source';
  return (
    <div class="statusbar" aria-live="polite">
      {name !== undefined && <b>{name}</b>}
      <span class="muted">
        {name === undefined ? hints : facts.map(([key, value]) => value && ` · ${key} ${value}`)}
      </span>
    </div>
  );
}

export function FlameGraph<B extends Bar>(props: Props<B>) {
  const { colorOf, describe, onOpen } = props;
  const canvas = useRef<HTMLCanvasElement>(null);
  const position = usePosition();
  const [pointer, setPointer] = useState<PointerEvent>();
  const [search, setSearch] = useState('');

  const { request, selectedId } = position;
  const loaded = useLoad(
    async (signal) => (request.widthPx > 0 ? arrange(await props.load(request, signal), request.node) : undefined),
    [props.query, request],
    props.revision,
  );
  const { bars, total, rows } = loaded.data ?? { bars: [], total: 0, rows: 0 };
  const view = position.viewOf(total);
  const selected = useMemo(() => bars.find((bar) => bar.id === selectedId), [bars, selectedId]);
  const scene = { bars, view, selected, onOpen };
  const hovered = pointer && barAt(bars, view, pointer);
  const isMatch = (bar: B) => search === '' || matches(search, bar.name);
  const matched = useMemo(() => search && formatShare(weightUnder(bars, isMatch), total), [bars, search]);

  useLayoutEffect(() => {
    if (canvas.current) paint(canvas.current, bars, view, { dark: theme.value.dark, selected, isMatch, colorOf });
  }, [loaded.data, JSON.stringify(view), selected, search, theme.value]);
  useLayoutEffect(() => {
    const first = bars.find((bar) => bar.total > total / 5 && props.startAt?.(bar));
    if (first && first.depth * BAR_HEIGHT > view.height / 3) position.scrollTo((first.depth - 2) * BAR_HEIGHT);
  }, [bars.length > 0]);

  const tools = (
    <>
      <SearchBox label="Highlight functions" value={search} onChange={setSearch} />
      {matched && <span title="Calls that are too narrow to draw are not counted">At least {matched} match</span>}
      <Tools position={position} legend={props.legend} />
    </>
  );
  return (
    <Pane tools={tools}>
      <div
        ref={position.scroller}
        class="flame"
        role="application"
        aria-label="Flame graph"
        aria-busy={loaded.loading}
        tabIndex={0}
        onKeyDown={keyHandler(position, scene)}
        onScroll={position.onScroll}
      >
        {bars.length === 0 ? (
          <Status of={loaded}>{props.empty}</Status>
        ) : (
          <div style={{ height: Math.max(view.height, rows * BAR_HEIGHT) }}>
            <canvas
              ref={canvas}
              style={{ width: view.width, height: view.height }}
              {...pointerHandlers(position, scene)}
              onPointerMove={setPointer}
              onPointerLeave={() => setPointer(undefined)}
            />
          </div>
        )}
      </div>
      <StatusBar name={selected?.name} facts={selected && describe(selected)} />
      {hovered && <Tooltip x={pointer.clientX} y={pointer.clientY} name={hovered.name} facts={describe(hovered)} />}
    </Pane>
  );
}
