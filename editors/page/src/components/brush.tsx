// The layer over a time axis on which a range is selected, by dragging or by keyboard.
import { useRef, useState } from 'preact/hooks';
import { clamp, formatMoment } from '../format';
import { trackDrag } from '../hooks';

export interface Range {
  startMs: number;
  endMs: number;
}

export interface BrushOptions {
  selection?: Range;
  onSelect?: (range: Range | undefined) => void;
}

/** The views follow a drag this often, which leaves the host time to answer between moves. */
const FOLLOW_MS = 120;
const KEY_STEPS = 20;
const GRIP_PX = 5;

export function percentAlong({ startMs, endMs }: Range, ms: number): number {
  return clamp((100 * (ms - startMs)) / (endMs - startMs || 1), 0, 100);
}

export function placeOn(axis: Range, { startMs, endMs }: Range): { left: string; width: string } {
  const left = percentAlong(axis, startMs);
  return { left: `${left}%`, width: `${percentAlong(axis, endMs) - left}%` };
}

export function formatRange({ startMs, endMs }: Range): string {
  const step = (endMs - startMs) / 50;
  return `${formatMoment(startMs, step)} – ${formatMoment(endMs, step)}`;
}

/** Left and Right move the range; with Shift they move its end. */
function stepped(axis: Range, selection: Range | undefined, direction: number, resize: boolean): Range {
  const step = (axis.endMs - axis.startMs) / KEY_STEPS;
  if (!selection) return { startMs: axis.startMs, endMs: axis.startMs + step };
  const { startMs, endMs } = selection;
  if (resize) return { startMs, endMs: Math.min(axis.endMs, Math.max(startMs + step, endMs + direction * step)) };
  const shift = clamp(direction * step, axis.startMs - startMs, axis.endMs - endMs);
  return { startMs: startMs + shift, endMs: endMs + shift };
}

export function Brush({ axis, selection, onSelect }: BrushOptions & { axis: Range }) {
  const element = useRef<HTMLDivElement>(null);
  const [dragged, setDragged] = useState<Range>();
  const shown = dragged ?? selection;

  const onPointerDown = (press: PointerEvent) => {
    const box = element.current?.getBoundingClientRect();
    if (!box || press.button !== 0) return;
    const msPerPx = (axis.endMs - axis.startMs) / box.width;
    const timeAt = (x: number) => axis.startMs + clamp(x - box.left, 0, box.width) * msPerPx;
    const pressed = timeAt(press.clientX);
    const grips = (ms: number) => Math.abs(ms - pressed) <= GRIP_PX * msPerPx;
    const anchor =
      selection && grips(selection.startMs)
        ? selection.endMs
        : selection && grips(selection.endMs)
          ? selection.startMs
          : pressed;
    let range: Range | undefined;
    let followed = press.timeStamp;
    const move = ({ clientX, timeStamp }: PointerEvent) => {
      const time = timeAt(clientX);
      if (time === anchor || (!range && Math.abs(clientX - press.clientX) < 3)) return;
      range = { startMs: Math.min(anchor, time), endMs: Math.max(anchor, time) };
      setDragged(range);
      if (timeStamp - followed < FOLLOW_MS) return;
      followed = timeStamp;
      onSelect?.(range);
    };
    trackDrag(press, move, () => {
      if (range) onSelect?.(range);
      setDragged(undefined);
    });
  };
  const onKeyDown = (event: KeyboardEvent) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    onSelect?.(stepped(axis, selection, direction, event.shiftKey));
  };

  return (
    <div
      ref={element}
      class="brush"
      tabIndex={0}
      role="slider"
      aria-label="Time range: arrows move it, Shift and arrows resize it, Escape clears it"
      aria-valuenow={shown?.startMs ?? axis.startMs}
      aria-valuetext={shown ? formatRange(shown) : 'Everything'}
      onPointerDown={onPointerDown}
      onKeyDown={onKeyDown}
    >
      {shown && <div class="range" style={placeOn(axis, shown)} />}
    </div>
  );
}
