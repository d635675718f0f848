// The state of one open session, which all of its views share.
import { batch, computed, type Signal, signal } from '@preact/signals';
import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Filter, Summary } from '../../../generated/protocol';
import { announce, attempt, host, shell } from '../app';
import type { Range } from '../components/brush';
import { formatValue, titleOf } from '../format';
import { originName, sessionName } from '../sessions';
import type { Origin } from '../shell/editor-protocol';

/** Anything that may know where it is in the source. */
export interface Place {
  name?: unknown;
  file?: unknown;
  line?: unknown;
}

export interface FunctionRef {
  function: string;
  name: string;
}

/** Where a report begins. */
export interface Start {
  /** By default the summary's path. */
  origin?: Origin;
  tab?: string;
  filter?: Filter;
}

const SHORTEST_MS = 1e-3;

const METRIC_TITLES: Partial<Record<string, string>> = {
  cpu: 'CPU time',
  wall: 'Wall time',
  ioWait: 'I/O wait',
  callCount: 'Calls',
};

export function metricTitle(id: string): string {
  return (Object.hasOwn(METRIC_TITLES, id) && METRIC_TITLES[id]) || titleOf(id);
}

export class Report {
  readonly summary: Signal<Summary>;
  readonly origin: Origin;
  readonly tab;
  readonly filter;
  /** What to call the ids in the filter. */
  readonly names = new Map<string, string>();
  /** The source that the page shows itself. */
  readonly source = signal<{ file: string; line: number }>();
  /** The function whose callers and callees are shown. */
  readonly examined = signal<FunctionRef>();

  private readonly threadNames = computed(() => new Map(this.summary.value.threads.map(({ id, name }) => [id, name])));

  constructor(summary: Summary, { origin = summary.path, tab, filter = {} }: Start = {}) {
    this.origin = origin;
    this.summary = signal(summary);
    this.tab = signal(tab);
    this.filter = signal<Filter>(filter);
  }

  get session(): string {
    return this.summary.peek().session;
  }

  get name(): string {
    return typeof this.origin === 'string' ? sessionName(this.summary.value) : originName(this.origin);
  }

  get revision(): number {
    return this.summary.value.revision;
  }

  /** The params that every view's request starts with. */
  get scope(): { session: string; filter: Filter } {
    return { session: this.session, filter: this.filter.value };
  }

  get metric(): Summary['metrics'][number] | undefined {
    const { metrics } = this.summary.value;
    return metrics.find(({ id }) => id === this.filter.value.metric) ?? metrics[0];
  }

  get whole(): Range {
    return { startMs: 0, endMs: Math.max(this.summary.value.durationMs, SHORTEST_MS) };
  }

  /** Some formats hold totals alone. */
  get hasTime(): boolean {
    const { durationMs, format, recording } = this.summary.value;
    return recording || (durationMs >= SHORTEST_MS && !['pprof', 'folded'].includes(format));
  }

  get selection(): Range | undefined {
    const { startMs, endMs } = this.filter.value;
    return startMs === undefined || endMs === undefined ? undefined : { startMs, endMs };
  }

  /** The time axis of the views under the timeline. */
  get axis(): Range {
    return this.selection ?? this.whole;
  }

  /** Why a view of stacks is empty. */
  get noSamples(): string {
    if (this.metric?.count) return 'No samples pass the filter. Widen the time range, or remove a filter above.';
    const title = metricTitle(this.metric?.id ?? '');
    return this.summary.value.recording ? `${title}: no samples yet.` : `${title}: the session has no samples.`;
  }

  hasMetric(metric: string): boolean {
    return this.summary.value.metrics.some(({ id }) => id === metric);
  }

  hasTable(table: string): boolean {
    return this.summary.value.tables.includes(table);
  }

  threadName(thread: string): string {
    const name = this.threadNames.value.get(thread);
    return name && name !== thread ? `${name} (${thread})` : thread;
  }

  readonly formatWeight = (weight: number): string => formatValue(weight, this.metric?.unit);

  change(changes: Filter): void {
    this.filter.value = { ...this.filter.value, ...changes };
  }

  readonly select = (range: Range | undefined): void => this.change({ startMs: range?.startMs, endMs: range?.endMs });

  focusOn(functions: FunctionRef[]): void {
    for (const { function: id, name } of functions) this.names.set(`function ${id}`, name);
    this.change({ focus: functions.length > 0 ? [...new Set(functions.map((one) => one.function))] : undefined });
  }

  showStacks(changes: Filter, tab = 'callTree'): void {
    batch(() => {
      this.change(changes);
      this.tab.value = tab;
    });
  }

  examine(target: FunctionRef, changes: Filter = {}): void {
    this.examined.value = target;
    this.showStacks(changes, 'functions');
  }

  /** Shows who allocated a type. That is a label of its own in native code, and elsewhere the stacks' last frame. */
  showType(type: string): void {
    const metric = 'allocatedBytes';
    if ('size' in this.summary.value.labels) {
      this.showStacks({ metric, labels: { size: [type] } }, 'bottomUp');
      return;
    }
    attempt(async () => {
      const { rows } = await host.request('profile/functions', {
        session: this.session,
        filter: { metric },
        search: type,
      });
      const frame = rows.find(({ name }) => name === type);
      if (!frame) throw new Error(`No stack was recorded for ${type}.`);
      this.focusOn([frame]);
      this.showStacks({ metric }, 'bottomUp');
    });
  }

  readonly open = ({ name, file, line }: Place): void => {
    const { openSource } = shell;
    if (typeof file !== 'string' || file === '') {
      announce(`No source line is known for ${typeof name === 'string' ? name : 'this row'}.`);
      return;
    }
    const place = { file, line: Number(line) || 1 };
    if (openSource) attempt(() => openSource({ session: this.session, ...place }));
    else this.source.value = place;
  };

  /** Keeps the summary current while the session records. Returns the function that stops it. */
  follow(): () => void {
    let asked = 0;
    let shown = 0;
    const update = ({ session }: { session: string }) => {
      if (session !== this.session) return;
      const turn = ++asked;
      void host.request('session/summary', { session }).then(
        (summary) => {
          if (turn > shown) [shown, this.summary.value] = [turn, summary];
        },
        () => undefined,
      );
    };
    const stops = [host.on('session/didChange', update), host.on('session/didStop', update)];
    if (this.summary.peek().recording) update(this);
    return () => stops.forEach((stop) => stop());
  }
}

export const ReportContext = createContext<Report | undefined>(undefined);

export function useReport(): Report {
  const report = useContext(ReportContext);
  if (!report) throw new Error('This view needs a report around it');
  return report;
}
