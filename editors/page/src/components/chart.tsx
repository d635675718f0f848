// The one chart: values in equal buckets along a session's time, with marks and a range to select.
import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import { theme, themeColor } from '../app';
import { formatMoment, formatValue } from '../format';
import { useLatest, useSize } from '../hooks';
import { Brush, type BrushOptions, percentAlong, type Range } from './brush';

const AXIS_WIDTH = 72;
const END_MARGIN = 20;
const AXIS_HEIGHT = 22;
const TOP_MARGIN = 8;
const PALETTE_SIZE = 8;

interface ChartSeries {
  name: string;
  /** Null where nothing was measured. */
  values: (number | null)[];
  /** A colour such as `--accent`; by default the palette's next. */
  color?: string;
}

export interface Mark {
  timeMs: number;
  title: string;
  color: string;
}

interface Props extends BrushOptions {
  axis: Range;
  series: ChartSeries[];
  /** `bars` suit amounts per bucket, and `lines` levels; `stack` piles levels up. */
  kind?: 'lines' | 'bars' | 'stack';
  unit?: string;
  title?: string;
  marks?: Mark[];
  height?: number;
}

function paletteColor(index: number): string {
  return `--series-${index % PALETTE_SIZE}`;
}

const BYTE_STEPS = Array.from({ length: 50 }, (_, power) => 2 ** power);
const TIME_STEPS = [0.001, 0.01, 0.1, 1, 10, 100, 1e3]
  .flatMap((ms) => [ms, 2 * ms, 5 * ms])
  .concat([10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400].map((seconds) => seconds * 1e3));

function plotOptions({ series, kind, unit }: Props, latest: { readonly current: Props }): uPlot.Options {
  const axis = { stroke: themeColor('--muted'), font: `11px ${getComputedStyle(document.body).fontFamily}`, gap: 4 };
  const line = { stroke: themeColor('--faint'), width: 1 };
  const drawn = series.map(({ color }, index): uPlot.Series => {
    const stroke = themeColor(color ?? paletteColor(index));
    const points = {
      show: (plot: uPlot) => Array.from(plot.data[index + 1] ?? []).filter((value) => value != null).length === 1,
    };
    if (kind === 'bars')
      return { fill: stroke, width: 0, paths: uPlot.paths.bars?.({ size: [1] }), points: { show: false } };
    return { stroke, fill: kind === 'stack' ? stroke : `${stroke}1a`, width: 1.5, spanGaps: true, points };
  });
  return {
    width: 0,
    height: 0,
    padding: [TOP_MARGIN, END_MARGIN, 0, 0],
    legend: { show: false },
    cursor: { show: false },
    scales: {
      x: { time: false, range: () => [latest.current.axis.startMs, latest.current.axis.endMs] },
      y: { range: (_, low, high) => [Math.min(0, low), high > 0 ? high * 1.05 : 1] },
    },
    axes: [
      {
        ...axis,
        size: AXIS_HEIGHT,
        space: 80,
        incrs: TIME_STEPS,
        grid: { show: false },
        ticks: { ...line, size: 4 },
        values: (_, ticks, __, ___, step) => ticks.map((ms) => formatMoment(ms, step)),
      },
      {
        ...axis,
        size: AXIS_WIDTH,
        space: 22,
        grid: line,
        ticks: { show: false },
        ...(unit?.startsWith('bytes') && { incrs: BYTE_STEPS }),
        values: (_, ticks) => ticks.map((value) => formatValue(value, unit)),
      },
    ],
    // Piles are painted from the top down, each over the one before.
    series: [{}, ...(kind === 'lines' ? drawn : drawn.reverse())],
  };
}

function plotData({ axis, series, kind }: Props): uPlot.AlignedData {
  const buckets = series[0]?.values.length ?? 0;
  const step = (axis.endMs - axis.startMs) / buckets;
  const times = Array.from({ length: buckets }, (_, index) => axis.startMs + (index + 0.5) * step);
  if (kind === 'lines') return [times, ...series.map(({ values }) => values)];
  const piled: (number | null)[][] = [];
  for (const { values } of series)
    piled.unshift(values.map((value, index) => (value === null ? null : value + (piled[0]?.[index] ?? 0))));
  return [times, ...piled];
}

/** The value in a bucket, or for a level the last one measured before it. */
function valueAt({ values }: ChartSeries, bucket: number): number | undefined {
  return values
    .slice(0, bucket + 1)
    .filter((value) => value !== null)
    .at(-1);
}

export function Chart(given: Props) {
  const props: Props = { kind: 'lines', ...given };
  const { axis, series, kind, unit, title, marks = [], height = 120 } = props;
  const element = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>();
  const latest = useLatest(props);
  const { width } = useSize(element);
  const [pointer, setPointer] = useState<number>();
  const look = [theme.value, kind, unit, series.map(({ color }) => color).join(), series.length];

  useLayoutEffect(() => {
    const made = new uPlot(plotOptions(props, latest), plotData(props), element.current ?? undefined);
    plot.current = made;
    return () => made.destroy();
  }, look);
  useLayoutEffect(() => plot.current?.setSize({ width, height }), [...look, width, height]);
  useLayoutEffect(() => plot.current?.setData(plotData(props)), [...look, axis.startMs, axis.endMs, series]);

  const onPointerMove = ({ currentTarget, clientX }: PointerEvent) => {
    const box = (currentTarget as Element).getBoundingClientRect();
    setPointer(Math.min(0.9999, Math.max(0, (clientX - box.left) / box.width)));
  };
  const span = axis.endMs - axis.startMs;
  const reading = (one: ChartSeries) => {
    const value = valueAt(one, Math.floor((pointer ?? 1) * one.values.length));
    return value === undefined || (pointer === undefined && kind === 'bars') ? '' : formatValue(value, unit);
  };

  return (
    <figure class="chart" aria-label={title}>
      {title && (
        <figcaption>
          <h3>{title}</h3>
          {series.map((one, index) => (
            <span
              key={index}
              class={series.length > 1 ? 'key' : ''}
              style={{ '--color': `var(${one.color ?? paletteColor(index)})` }}
            >
              {one.name !== title && one.name} <b>{reading(one)}</b>
            </span>
          ))}
        </figcaption>
      )}
      <div ref={element} class="plot" style={{ height }}>
        <div
          class="over"
          style={{ inset: `${TOP_MARGIN}px ${END_MARGIN}px ${AXIS_HEIGHT}px ${AXIS_WIDTH}px` }}
          onPointerMove={onPointerMove}
          onPointerLeave={() => setPointer(undefined)}
        >
          {props.onSelect && <Brush axis={axis} selection={props.selection} onSelect={props.onSelect} />}
          {marks.map(({ timeMs, title, color }, index) => (
            <i
              key={index}
              class="mark"
              title={title}
              style={{ left: `${percentAlong(axis, timeMs)}%`, color: `var(${color})` }}
            />
          ))}
          {pointer !== undefined && (
            <div class={`cursor ${pointer > 0.8 ? 'flipped' : ''}`} style={{ left: `${100 * pointer}%` }}>
              <span>
                {formatMoment(axis.startMs + pointer * span, span / 500)}
                {!title && series.map((one) => ` · ${reading(one)}`)}
              </span>
            </div>
          )}
        </div>
      </div>
    </figure>
  );
}
