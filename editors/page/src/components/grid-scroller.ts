// Which of a grid's rows are on screen.
import { useRef, useState } from 'preact/hooks';
import { clamp } from '../format';
import { useSize } from '../hooks';

const ROW_HEIGHT = 24;
const HEADER_HEIGHT = 28;
/** Browsers cap an element's height, so beyond this one pixel of scrolling moves the rows by several. */
const TALLEST = 8_000_000;

export function useScroller(count: number) {
  const element = useRef<HTMLDivElement>(null);
  const [scrolled, setScrolled] = useState(0);
  const size = useSize(element);
  const viewHeight = Math.max(ROW_HEIGHT, size.height - HEADER_HEIGHT);
  const height = Math.min(count * ROW_HEIGHT, TALLEST);
  const scale = height < TALLEST ? 1 : (count * ROW_HEIGHT - viewHeight) / (height - viewHeight);
  const scrollTop = clamp(scrolled, 0, Math.max(0, height - viewHeight));
  const top = scrollTop * scale;
  const scrollTo = (to: number) => {
    element.current?.scrollTo({ top: to });
    setScrolled(element.current?.scrollTop ?? 0);
  };
  return {
    element,
    width: size.width,
    height,
    first: Math.floor(top / ROW_HEIGHT),
    last: Math.min(count - 1, Math.floor((top + viewHeight) / ROW_HEIGHT)),
    pageRows: Math.max(1, Math.floor(viewHeight / ROW_HEIGHT) - 1),
    topOf: (index: number) => scrollTop + index * ROW_HEIGHT - top,
    onScroll: () => setScrolled(element.current?.scrollTop ?? 0),
    show(index: number, centred = false) {
      const y = index * ROW_HEIGHT;
      if (y >= top && y + ROW_HEIGHT <= top + viewHeight) return;
      if (centred) scrollTo((y - ROW_HEIGHT * Math.floor(viewHeight / ROW_HEIGHT / 2)) / scale);
      else scrollTo(y < top ? Math.floor(y / scale) : Math.ceil((y + ROW_HEIGHT - viewHeight) / scale));
    },
  };
}
