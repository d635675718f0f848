// The runs of one benchmark and parameter set, as a chart and a table. The page has no script.
import * as vscode from 'vscode';
import type { BenchmarkResult } from '../../../generated/protocol';
import { formatDate } from '../../../page/src/format';
import type { Host } from '../host';
import { formatAllocated, formatChange, formatTime, verdictOf } from './model';

const CHART = { width: 760, height: 220, left: 70, margin: 14 };
const MOST_CHARTED = 60;

const STYLE = `
  body { padding: 12px 20px; }
  h1 { font-size: 1.3em; }
  svg { width: 100%; max-width: ${CHART.width}px; stroke: var(--vscode-charts-blue); fill: var(--vscode-charts-blue); }
  polyline { fill: none; stroke-width: 1.5; }
  text { fill: var(--vscode-descriptionForeground); stroke: none; text-anchor: end; dominant-baseline: middle; }
  .rule { stroke: var(--vscode-panel-border); }
  .slower { --color: var(--vscode-charts-red); }
  .faster { --color: var(--vscode-charts-green); }
  .slower, .faster { color: var(--color); fill: var(--color); stroke: var(--color); }
  table { margin-top: 12px; border-collapse: collapse; font-variant-numeric: tabular-nums; white-space: nowrap; }
  th, td { padding: 4px 10px; border-bottom: 1px solid var(--vscode-panel-border); text-align: right; }
  :is(th, td):is(:nth-child(-n + 3), :last-child) { text-align: left; }`;

const COLUMNS: [title: string, text: (result: BenchmarkResult) => string][] = [
  ['Time', ({ time }) => formatDate(time)],
  ['Commit', ({ commit, dirty }) => `${commit?.slice(0, 10) ?? ''}${dirty ? '+' : ''}`],
  ['Job', jobOf],
  ['Mean', ({ meanNs }) => formatTime(meanNs)],
  ['Error', ({ errorNs }) => formatTime(errorNs)],
  ['StdDev', ({ stdDevNs }) => formatTime(stdDevNs)],
  ['Allocated', formatAllocated],
  ['Change', formatChange],
  ['Against the run before', verdictOf],
];

function escape(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

function jobOf({ job, inProcess }: BenchmarkResult): string {
  return inProcess ? `${job}, in process` : job;
}

function classOf({ significant, change }: BenchmarkResult): string {
  return !significant ? '' : (change ?? 0) > 0 ? 'slower' : 'faster';
}

/** Means with their errors as whiskers, on an axis from zero. */
function chart(oldestFirst: BenchmarkResult[]): string {
  const { width, height, left, margin } = CHART;
  const top = Math.max(
    1e-3,
    ...oldestFirst.map(({ meanNs, errorNs }) => (meanNs ?? 0) + Math.min(meanNs ?? 0, errorNs ?? 0)),
  );
  const x = (index: number) => left + ((index + 0.5) / oldestFirst.length) * (width - left);
  const y = (ns: number) => height - margin - (Math.max(0, Math.min(ns, top)) / top) * (height - 2 * margin);

  const rules = [0, top / 2, top].map(
    (ns) =>
      `<path class="rule" d="M${left} ${y(ns)}H${width}"/><text x="${left - 8}" y="${y(ns)}">${formatTime(ns)}</text>`,
  );
  const points = oldestFirst.map((result, index) => {
    const [mean, error] = [result.meanNs ?? 0, result.errorNs ?? 0];
    const title = escape(`${formatDate(result.time)}: ${formatTime(mean)} ± ${formatTime(result.errorNs)}`);
    const whisker = `M${x(index) - 4} ${y(mean - error)}h8m-4 0V${y(mean + error)}m-4 0h8`;
    return `<g class="${classOf(result)}"><title>${title}</title><path d="${whisker}"/>
      <circle cx="${x(index)}" cy="${y(mean)}" r="3.5"/></g>`;
  });
  const line = oldestFirst.map(({ meanNs }, index) => `${x(index)},${y(meanNs ?? 0)}`).join(' ');
  return `<svg viewBox="0 0 ${width} ${height}" role="img" aria-label="Mean time of each run">
    ${rules.join('')}<polyline points="${line}"/>${points.join('')}</svg>`;
}

function page(title: string, results: BenchmarkResult[]): string {
  const job = results[0] ? jobOf(results[0]) : '';
  const alike = results.filter((result) => jobOf(result) === job).slice(0, MOST_CHARTED);
  const row = (result: BenchmarkResult) =>
    `<tr class="${classOf(result)}">${COLUMNS.map(([, text]) => `<td>${escape(text(result))}</td>`).join('')}</tr>`;
  return `<!doctype html><html lang="en"><head><meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
    <style>${STYLE}</style></head><body><h1>${escape(title)}</h1>
    <p>Mean and error of the runs with the latest job (${escape(job)}), the oldest on the left.</p>
    ${chart(alike.reverse())}
    <table><thead><tr>${COLUMNS.map(([heading]) => `<th>${heading}</th>`).join('')}</tr></thead>
    <tbody>${results.map(row).join('')}</tbody></table></body></html>`;
}

export class HistoryPanel implements vscode.Disposable {
  private panel: vscode.WebviewPanel | undefined;
  private shown: BenchmarkResult | undefined;
  private readonly listener;

  constructor(private readonly host: Host) {
    this.listener = host.on('benchmark/didChange', () => void this.update());
  }

  async show(result: BenchmarkResult): Promise<void> {
    if (!this.panel) {
      this.panel = vscode.window.createWebviewPanel('diaghost.benchmarkHistory', '', vscode.ViewColumn.Active);
      this.panel.onDidDispose(() => (this.panel = undefined));
    }
    this.shown = result;
    this.panel.reveal();
    await this.update();
  }

  private async update(): Promise<void> {
    const { shown } = this;
    if (!this.panel || !shown) return;
    const { benchmark, parameters, project } = shown;
    const { results } = await this.host.request('benchmark/history', { benchmark, parameters, project, limit: 1000 });
    this.paint(
      shown,
      results.filter((result) => result.benchmark === benchmark),
    );
  }

  private paint(of: BenchmarkResult, results: BenchmarkResult[]): void {
    if (!this.panel || of !== this.shown) return;
    this.panel.title = `History of ${of.benchmark.split('.').at(-1) ?? ''}`;
    this.panel.webview.html = page(`${of.benchmark} ${of.parameters}`, results);
  }

  dispose(): void {
    this.listener.dispose();
    this.panel?.dispose();
  }
}
