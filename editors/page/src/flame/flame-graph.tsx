// The flame graph. It asks for the bars that are wide enough to see, and asks again as the view moves.
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useMemo, useRef, useState } from 'preact/hooks';
import { theme } from '../app';
import { Button, SearchBox } from '../components/controls';
import { Facts, Pane, Spacer } from '../components/layout';
import { Status } from '../components/status';
import { clamp, formatCount, formatShare, matches } from '../format';
import { trackDrag, useLoad, useSize } from '../hooks';
import { BAR_HEIGHT, type Bar, barAt, neighbour, paint, type Viewport, weightUnder } from './paint';

/** A stretch of the graph, in fractions of its width. */
interface Stretch {
  from: number;
  to: number;
}

export interface FlameRequest extends Stretch {
  node?: string;
  widthPx: number;
}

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

const WHOLE: Stretch = { from: 0, to: 1 };
const NARROWEST = 1e-6;

function placed(from: number, width: number): Stretch {
  const start = clamp(from, 0, 1 - width);
  return { from: start, to: start + width };
}

/** Zooms while the point `at`, a fraction of the view, stays where it is. */
function zoomed({ from, to }: Stretch, factor: number, at: number): Stretch {
  const width = clamp((to - from) / factor, NARROWEST, 1);
  return placed(from + at * (to - from - width), width);
}

function panned({ from, to }: Stretch, views: number): Stretch {
  return placed(from + views * (to - from), to - from);
}

/** The view with a margin, rounded so that most small moves need no new bars. */
function requestFor({ from, to }: Stretch, widthPx: number): Omit<FlameRequest, 'node'> {
  const tile = 2 ** Math.floor(Math.log2(to - from));
  const start = Math.max(0, (Math.floor(from / tile) - 1) * tile);
  const end = Math.min(1, (Math.ceil(to / tile) + 1) * tile);
  return { from: start, to: end, widthPx: Math.round((widthPx * (end - start)) / tile) };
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

export function FlameGraph<B extends Bar>({
  load,
  query,
  revision,
  colorOf,
  describe,
  legend,
  onOpen,
  startAt,
  empty,
}: Props<B>) {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const { width, height } = useSize(scroller);
  const [calls, setCalls] = useState<B[]>([]);
  const [stretch, setStretch] = useState(WHOLE);
  const [top, setTop] = useState(0);
  const [selectedId, setSelectedId] = useState<string>();
  const [pointer, setPointer] = useState<PointerEvent>();
  const [search, setSearch] = useState('');
  const { dark } = theme.value;

  const request = { node: calls.at(-1)?.id, ...requestFor(stretch, width) };
  const loaded = useLoad(
    async (signal) => (width > 0 ? arrange(await load(request, signal), request.node) : undefined),
    [query, request],
    revision,
  );
  const { bars, total, rows } = loaded.data ?? { bars: [], total: 0, rows: 0 };
  const view: Viewport = { from: stretch.from * total, to: stretch.to * total, top, width, height };
  const selected = useMemo(() => bars.find((bar) => bar.id === selectedId), [bars, selectedId]);
  const isMatch = (bar: B) => matches(search, bar.name);
  const matched = useMemo(() => search && formatShare(weightUnder(bars, isMatch), total), [bars, search]);
  const under = (event: MouseEvent) => barAt(bars, view, event.offsetX, event.offsetY);
  const hovered = pointer && under(pointer);

  useLayoutEffect(() => {
    const isDimmed = (bar: B) => search !== '' && !isMatch(bar);
    if (canvas.current) paint(canvas.current, bars, view, { dark, selected, isDimmed, colorOf });
  }, [loaded.data, stretch, top, width, height, selected, search, theme.value]);

  useLayoutEffect(() => {
    const first = bars.find((bar) => bar.total > total / 5 && startAt?.(bar));
    if (first && first.depth * BAR_HEIGHT > height / 3)
      scroller.current?.scrollTo({ top: (first.depth - 2) * BAR_HEIGHT });
  }, [bars.length > 0]);

  const showCalls = (next: B[]) => {
    setCalls(next);
    setStretch(WHOLE);
    scroller.current?.scrollTo({ top: 0 });
    scroller.current?.focus();
  };
  const showCall = (bar?: B) => void (bar && bar.id !== request.node && showCalls([...calls, bar]));
  const moveTo = (bar?: B) => {
    if (!bar) return;
    setSelectedId(bar.id);
    const y = bar.depth * BAR_HEIGHT;
    scroller.current?.scrollTo({ top: clamp(top, y + BAR_HEIGHT - height, y) });
    if (bar.start >= view.to || bar.start + bar.total <= view.from)
      setStretch(panned(stretch, (bar.start + bar.total / 2 - view.from) / (view.to - view.from) - 0.5));
  };
  const zoomByKey = (factor: number) => {
    const middle = selected ? (selected.start + selected.total / 2 - view.from) / (view.to - view.from) : 0.5;
    setStretch(zoomed(stretch, factor, clamp(middle, 0, 1)));
  };

  const onKeyDown = (event: KeyboardEvent) => {
    const { key } = event;
    const command = event.ctrlKey || event.metaKey;
    if (key === 'Enter' && command) void (selected && onOpen?.(selected));
    else if (command || event.altKey) return;
    else if (key.startsWith('Arrow')) moveTo(selected ? neighbour(bars, selected, key) : bars[0]);
    else if (key === 'Enter') showCall(selected);
    else if (key === 'Backspace') showCalls(calls.slice(0, -1));
    else if (key === 'Home') showCalls([]);
    else if (key === '+' || key === '=') zoomByKey(2);
    else if (key === '-') zoomByKey(0.5);
    else return;
    event.preventDefault();
  };
  const onWheel = (event: WheelEvent) => {
    event.preventDefault();
    const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
    const [x, y] = [event.deltaX * pixels, event.deltaY * pixels];
    if (event.shiftKey || Math.abs(x) > Math.abs(y)) setStretch((old) => panned(old, (x || y) / width));
    else setStretch((old) => zoomed(old, 2 ** (-y / 250), event.offsetX / width));
  };
  const onPointerDown = (press: PointerEvent) => {
    const bar = under(press);
    setSelectedId(bar?.id);
    if (bar && (press.ctrlKey || press.metaKey)) onOpen?.(bar);
    trackDrag(press, (event) => {
      setStretch(panned(stretch, (press.clientX - event.clientX) / width));
      scroller.current?.scrollTo({ top: top + press.clientY - event.clientY });
    });
  };

  const zoom = 1 / (stretch.to - stretch.from);
  const tools = (
    <>
      <SearchBox label="Highlight functions" value={search} onChange={setSearch} />
      {matched && (
        <span class="muted" title="Calls that are too narrow to draw are not counted">
          At least {matched} match
        </span>
      )}
      {calls.length > 0 && (
        <Button icon="back" title="Back (Backspace)" onClick={() => showCalls(calls.slice(0, -1))}>
          Back
        </Button>
      )}
      {(calls.length > 0 || zoom > 1) && (
        <Button title="Show all (Home)" onClick={() => showCalls([])}>
          Show all
        </Button>
      )}
      {zoom > 1 && <span class="muted">Zoom {formatCount(zoom)}×</span>}
      <Spacer />
      {legend.map(([title, color]) => (
        <span key={title} class="key" style={{ '--color': color }}>
          {title}
        </span>
      ))}
    </>
  );
  return (
    <Pane tools={tools}>
      <div
        ref={scroller}
        class="flame"
        role="application"
        aria-label="Flame graph"
        aria-busy={loaded.loading}
        tabIndex={0}
        onKeyDown={onKeyDown}
        onScroll={(event) => setTop(event.currentTarget.scrollTop)}
      >
        {bars.length === 0 ? (
          <Status of={loaded}>{empty}</Status>
        ) : (
          <div style={{ height: Math.max(height, rows * BAR_HEIGHT) }}>
            <canvas
              ref={canvas}
              style={{ width, height }}
              onWheel={onWheel}
              onPointerDown={onPointerDown}
              onPointerMove={setPointer}
              onPointerLeave={() => setPointer(undefined)}
              onDblClick={(event) => showCall(under(event))}
            />
          </div>
        )}
      </div>
      <div class="statusbar" aria-live="polite">
        {selected ? (
          <>
            <b>{selected.name}</b>
            {describe(selected).map(
              ([name, value]) =>
                value && (
                  <span key={name} class="muted">
                    {' '}
                    · {name} {value}
                  </span>
                ),
            )}
          </>
        ) : (
          <span class="muted">
            Wheel zooms · drag pans · double click or Enter shows one call · Backspace returns
            {onOpen && ' · Ctrl+click or Ctrl+Enter opens the source'}
          </span>
        )}
      </div>
      {pointer && hovered && (
        <Tooltip x={pointer.clientX} y={pointer.clientY} name={hovered.name} facts={describe(hovered)} />
      )}
    </Pane>
  );
}
