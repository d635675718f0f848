// Numbers and names as people read them.

const whole = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const precise = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const padded = new Intl.NumberFormat('en-US', { minimumSignificantDigits: 3, maximumSignificantDigits: 3 });

type Steps = readonly (readonly [size: number, name: string])[];
const TIME: Steps = [
  [1, 'ns'],
  [1e3, 'µs'],
  [1e6, 'ms'],
  [1e9, 's'],
  [6e11, 'min'],
  [3.6e13, 'h'],
];
const BYTES: Steps = [
  [1, 'B'],
  [2 ** 10, 'KiB'],
  [2 ** 20, 'MiB'],
  [2 ** 30, 'GiB'],
  [2 ** 40, 'TiB'],
];
const NANOSECONDS_IN: Record<string, number | undefined> = {
  nanoseconds: 1,
  ns: 1,
  microseconds: 1e3,
  us: 1e3,
  milliseconds: 1e6,
  ms: 1e6,
  seconds: 1e9,
  s: 1e9,
};

export function clamp(value: number, low: number, high: number): number {
  return Math.max(low, Math.min(high, value));
}

export function formatCount(value: number): string {
  return (Math.abs(value) >= 100 ? whole : precise).format(value);
}

function scaled(value: number, steps: Steps): string {
  if (value === 0) return '0';
  const [size, name] = steps.filter(([size], index) => index === 0 || Math.abs(value) >= size).at(-1) ?? [1, ''];
  // Minutes and hours take over only at ten of them, so that 90 s stays 90 s.
  const amount = value / (steps === TIME && size > 1e9 ? size / 10 : size);
  return `${size === 1 || Math.abs(amount) >= 100 ? formatCount(amount) : padded.format(amount)} ${name}`;
}

export function formatValue(value: number, unit?: string | null): string {
  if (!unit || unit === 'count' || unit.startsWith('{')) return formatCount(value);
  if (unit === 'percent' || unit === '%') return `${formatCount(value)}%`;
  if (unit === 'bytes' || unit === 'By') return scaled(value, BYTES);
  if (unit.endsWith('/s')) return `${formatValue(value, unit.slice(0, -2))}/s`;
  const nanoseconds = Object.hasOwn(NANOSECONDS_IN, unit) ? NANOSECONDS_IN[unit] : undefined;
  return nanoseconds ? scaled(value * nanoseconds, TIME) : `${formatCount(value)} ${unit}`;
}

export function formatDuration(ms: number): string {
  return formatValue(ms, 'milliseconds');
}

/** A moment of a session, with as many decimals as it takes to tell moments `stepMs` apart. */
export function formatMoment(ms: number, stepMs = 1): string {
  const decimals = clamp(Math.ceil(3 - Math.log10(stepMs) - 1e-9), 0, 6);
  if (ms < 120e3) return `${(ms / 1e3).toFixed(decimals)} s`;
  const [seconds = '0', fraction] = (ms / 1e3).toFixed(decimals).split('.');
  const parts = [Math.floor(+seconds / 3600), Math.floor(+seconds / 60) % 60, +seconds % 60].slice(ms < 3.6e6 ? 1 : 0);
  const clock = parts.map((part, index) => String(part).padStart(index ? 2 : 1, '0')).join(':');
  return fraction ? `${clock}.${fraction}` : clock;
}

export function formatShare(part: number, total: number): string {
  const percent = total > 0 ? (100 * part) / total : 0;
  return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}

export function withSign(value: number, format: (size: number) => string): string {
  return `${value > 0 ? '+' : value < 0 ? '−' : ''}${format(Math.abs(value))}`;
}

export function formatDate(when: string | number): string {
  const date = new Date(when);
  return isNaN(date.getTime()) ? '' : date.toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'medium' });
}

export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? '' : 's'}`;
}

export function baseName(path: string): string {
  return path.split(/[\\/]/).filter(Boolean).at(-1) ?? path;
}

/** `allocatedBytes` as "Allocated bytes". */
export function titleOf(id: string): string {
  const words = id.replace(/([a-z])([A-Z])/g, (_, before: string, after: string) => `${before} ${after.toLowerCase()}`);
  return (words.charAt(0).toUpperCase() + words.slice(1))
    .replace(/\b(cpu|gc|os|id|url|pid)\b/gi, (w) => w.toUpperCase())
    .replace(/ hz$/, ' (Hz)');
}

/** A value of unknown type, as a cell shows it. */
export function textOf(value: unknown): string {
  return typeof value === 'string' ? value : value == null ? '' : JSON.stringify(value);
}

/** Whether each word of `search` occurs in one of the texts. */
export function matches(search: string, ...texts: (string | number | null | undefined)[]): boolean {
  const haystack = texts.join('\n').toLowerCase();
  return search
    .toLowerCase()
    .split(/\s+/)
    .every((word) => haystack.includes(word));
}

/** `System.IO.File.Open(System.String)` as `System.IO.` and the part that says most, `File.Open(System.String)`. */
export function splitName(name: string): [qualifier: string, rest: string] {
  // The dots of `libz.so.1+0x3a40` qualify nothing.
  if (/\+0x[\da-f]+$/.test(name)) return ['', name];
  const starts: number[] = [];
  let depth = 0;
  for (const { 0: mark, index } of name.matchAll(/[([<]|[)\]>]|\.+|::| /g)) {
    if ('([<'.includes(mark)) depth++;
    else if (')]>'.includes(mark)) depth--;
    else if (depth === 0 && mark === ' ') break;
    else if (depth === 0) starts.push(index + mark.length);
  }
  const cut = starts.at(-2) ?? 0;
  return [name.slice(0, cut), name.slice(cut)];
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
