// Where a flame graph's bars are on the canvas, and how they are painted. Callers are above their callees.
import { themeColor } from '../app';
import { splitName } from '../format';

export const BAR_HEIGHT = 20;
const LABEL_MARGIN = 4;

export interface Bar {
  id: string;
  parent?: string | null;
  name: string;
  depth: number;
  start: number;
  total: number;
}

/** The part of the graph that the canvas shows: weights across, pixels down. */
export interface Viewport {
  from: number;
  to: number;
  top: number;
  width: number;
  height: number;
}

function boxOf(bar: Bar, view: Viewport): { x: number; y: number; width: number } {
  const scale = view.width / (view.to - view.from);
  const x = Math.max(0, (bar.start - view.from) * scale);
  const right = Math.min(view.width, (bar.start + bar.total - view.from) * scale);
  return { x, y: bar.depth * BAR_HEIGHT - view.top, width: right - x };
}

export function barAt<B extends Bar>(bars: B[], view: Viewport, { offsetX: x, offsetY: y }: MouseEvent): B | undefined {
  const depth = Math.floor((y + view.top) / BAR_HEIGHT);
  const weight = view.from + (x / view.width) * (view.to - view.from);
  return bars.find((bar) => bar.depth === depth && bar.start <= weight && weight < bar.start + bar.total);
}

/** Where an arrow key leads: to the caller, the widest callee, or the next bar of the same depth. */
export function neighbour<B extends Bar>(bars: B[], from: B, key: string): B | undefined {
  const best = (fits: (bar: B) => boolean, score: (bar: B) => number) =>
    bars.filter(fits).sort((a, b) => score(b) - score(a))[0];
  if (key === 'ArrowUp') return bars.find((bar) => bar.id === from.parent);
  if (key === 'ArrowDown')
    return best(
      (bar) => bar.parent === from.id,
      (bar) => bar.total,
    );
  const direction = key === 'ArrowRight' ? 1 : -1;
  return best(
    (bar) => bar.depth === from.depth && direction * (bar.start - from.start) > 0,
    (bar) => -direction * bar.start,
  );
}

/** The weight under the bars that match, each call counted once. Parents come before their children. */
export function weightUnder<B extends Bar>(bars: B[], isMatch: (bar: B) => boolean): number {
  const counted = new Set<string | null | undefined>();
  let weight = 0;
  for (const bar of bars) {
    const isInside = counted.has(bar.parent);
    if (!isInside && !isMatch(bar)) continue;
    counted.add(bar.id);
    if (!isInside) weight += bar.total;
  }
  return weight;
}

/** A number from 0 to 1 that a name always gets, to tell neighbours of one kind apart. */
function shadeOf(name: string): number {
  let hash = 0;
  for (let index = 0; index < name.length; index++) hash = Math.imul(hash ^ name.charCodeAt(index), 0x9e3779b1);
  return (hash >>> 24) / 255;
}

export function codeColor(name: string, user: boolean, dark: boolean): string {
  const shade = shadeOf(name);
  if (user) return dark ? `hsl(${10 + 24 * shade} 68% 37%)` : `hsl(${14 + 28 * shade} 96% 72%)`;
  return dark ? `hsl(${196 + 28 * shade} 34% 31%)` : `hsl(${192 + 30 * shade} 58% 82%)`;
}

/** Red for more and blue for less, `change` running from -1 to 1. */
export function changeColor(change: number, dark: boolean): string {
  const strength = Math.sqrt(Math.min(1, Math.abs(change)));
  const lightness = dark ? 26 + 16 * strength : 90 - 20 * strength;
  return `hsl(${change > 0 ? 4 : 212} ${(dark ? 70 : 90) * strength}% ${lightness}%)`;
}

interface Look<B> {
  dark: boolean;
  colorOf: (bar: B) => string;
  /** The others are dimmed. */
  isMatch: (bar: B) => boolean;
  selected?: B;
}

function paintLabel(context: CanvasRenderingContext2D, name: string, x: number, y: number, width: number): void {
  const room = width - 2 * LABEL_MARGIN;
  if (room < 16) return;
  const shorter = context.measureText(name).width <= room ? name : splitName(name)[1];
  const full = context.measureText(shorter).width;
  const label =
    full <= room ? shorter : `${shorter.slice(0, Math.max(1, Math.floor((shorter.length * room) / full) - 2))}…`;
  context.fillText(label, x + LABEL_MARGIN, y + BAR_HEIGHT / 2, room);
}

export function paint<B extends Bar>(canvas: HTMLCanvasElement, bars: B[], view: Viewport, look: Look<B>): void {
  canvas.width = view.width * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  const context = canvas.getContext('2d');
  if (!context) return;
  context.scale(devicePixelRatio, devicePixelRatio);
  context.font = `12px ${getComputedStyle(canvas).fontFamily}`;
  context.textBaseline = 'middle';

  for (const bar of bars) {
    const { x, y, width } = boxOf(bar, view);
    if (width <= 0 || y + BAR_HEIGHT < 0 || y > view.height) continue;
    context.globalAlpha = look.isMatch(bar) ? 1 : 0.22;
    context.fillStyle = look.colorOf(bar);
    context.fillRect(x, y, width > 2 ? width - 1 : width, BAR_HEIGHT - 1);
    context.fillStyle = look.dark ? '#f5f5f5' : '#1a1a1a';
    paintLabel(context, bar.name, x, y, width);
  }

  const box = look.selected && boxOf(look.selected, view);
  if (!box || box.width <= 0) return;
  context.globalAlpha = 1;
  context.lineWidth = 2;
  context.strokeStyle = themeColor('--text');
  context.strokeRect(box.x + 1, box.y + 1, Math.max(1, box.width - 3), BAR_HEIGHT - 3);
}
