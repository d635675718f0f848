// Where the user is in a flame graph, and how the keys and the pointer move that.
import { useRef, useState } from 'preact/hooks';
import { clamp } from '../format';
import { trackDrag, useSize } from '../hooks';
import { BAR_HEIGHT, type Bar, barAt, neighbour, type Viewport } from './paint';

/** A stretch of the graph, in fractions of its width. */
interface Stretch {
  from: number;
  to: number;
}

export interface FlameRequest extends Stretch {
  node?: string;
  widthPx: number;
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

export function usePosition() {
  const scroller = useRef<HTMLDivElement>(null);
  const size = useSize(scroller);
  /** The calls that were entered, each inside the one before. The last fills the width. */
  const [calls, setCalls] = useState<string[]>([]);
  const [stretch, setStretch] = useState(WHOLE);
  const [top, setTop] = useState(0);
  const [selectedId, select] = useState<string>();
  const scrollTo = (top: number) => scroller.current?.scrollTo({ top });
  const showCalls = (next: string[]) => {
    setCalls(next);
    setStretch(WHOLE);
    scrollTo(0);
    scroller.current?.focus();
  };
  return {
    scroller,
    stretch,
    setStretch,
    selectedId,
    select,
    scrollTo,
    request: { node: calls.at(-1), ...requestFor(stretch, size.width) },
    zoom: 1 / (stretch.to - stretch.from),
    viewOf: (total: number): Viewport => ({ from: stretch.from * total, to: stretch.to * total, top, ...size }),
    enter: (bar?: Bar) => void (bar && bar.id !== calls.at(-1) && showCalls([...calls, bar.id])),
    back: () => showCalls(calls.slice(0, -1)),
    showAll: () => showCalls([]),
    onScroll: () => setTop(scroller.current?.scrollTop ?? 0),
  };
}

export type Position = ReturnType<typeof usePosition>;

interface Scene<B> {
  bars: B[];
  view: Viewport;
  selected?: B;
  onOpen?: (bar: B) => void;
}

export function keyHandler<B extends Bar>(position: Position, { bars, view, selected, onOpen }: Scene<B>) {
  const { stretch, setStretch } = position;
  const middleOf = (bar: B) => (bar.start + bar.total / 2 - view.from) / (view.to - view.from);
  const zoomBy = (factor: number) =>
    setStretch(zoomed(stretch, factor, selected ? clamp(middleOf(selected), 0, 1) : 0.5));
  const moveTo = (bar?: B) => {
    if (!bar) return;
    const y = bar.depth * BAR_HEIGHT;
    position.select(bar.id);
    position.scrollTo(clamp(view.top, y + BAR_HEIGHT - view.height, y));
    if (bar.start >= view.to || bar.start + bar.total <= view.from) setStretch(panned(stretch, middleOf(bar) - 0.5));
  };
  return (event: KeyboardEvent): void => {
    const { key } = event;
    const command = event.ctrlKey || event.metaKey;
    if (key === 'Enter' && command) void (selected && onOpen?.(selected));
    else if (command || event.altKey) return;
    else if (key.startsWith('Arrow')) moveTo(selected ? neighbour(bars, selected, key) : bars[0]);
    else if (key === 'Enter') position.enter(selected);
    else if (key === 'Backspace') position.back();
    else if (key === 'Home') position.showAll();
    else if (key === '+' || key === '=') zoomBy(2);
    else if (key === '-') zoomBy(0.5);
    else return;
    event.preventDefault();
  };
}

export function pointerHandlers<B extends Bar>(position: Position, { bars, view, onOpen }: Scene<B>) {
  const { stretch, setStretch } = position;
  return {
    onWheel: (event: WheelEvent) => {
      event.preventDefault();
      const pixels = event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30;
      const [x, y] = [event.deltaX * pixels, event.deltaY * pixels];
      if (event.shiftKey || Math.abs(x) > Math.abs(y)) setStretch((old) => panned(old, (x || y) / view.width));
      else setStretch((old) => zoomed(old, 2 ** (-y / 250), event.offsetX / view.width));
    },
    onPointerDown: (press: PointerEvent) => {
      const bar = barAt(bars, view, press);
      position.select(bar?.id);
      if (bar && (press.ctrlKey || press.metaKey)) onOpen?.(bar);
      trackDrag(press, (event) => {
        setStretch(panned(stretch, (press.clientX - event.clientX) / view.width));
        position.scrollTo(view.top + press.clientY - event.clientY);
      });
    },
    onDblClick: (event: MouseEvent) => position.enter(barAt(bars, view, event)),
  };
}
