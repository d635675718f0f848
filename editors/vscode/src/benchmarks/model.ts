// The workspace's benchmarks as the host last listed them, and the words for their results.
import * as vscode from 'vscode';
import type { Benchmark, BenchmarkResult } from '../../../generated/protocol';
import { formatShare, formatValue, withSign } from '../../../page/src/format';
import type { Host } from '../host';

const SETTLE_MS = 300;

export class Benchmarks implements vscode.Disposable {
  all: Benchmark[] = [];
  private readonly changed = new vscode.EventEmitter<void>();
  readonly onDidChange = this.changed.event;
  private readonly owned: vscode.Disposable[];
  private timer: NodeJS.Timeout | undefined;
  private turn = 0;

  constructor(private readonly host: Host) {
    const files = vscode.workspace.createFileSystemWatcher('**/*.{cs,csproj,props,targets}');
    const onFile = (uri: vscode.Uri) => void (/\/(bin|obj)\//.test(uri.path) || this.refreshSoon());
    this.owned = [
      this.changed,
      files,
      files.onDidCreate(onFile),
      files.onDidChange(onFile),
      files.onDidDelete(onFile),
      vscode.workspace.onDidSaveTextDocument(({ uri }) => uri.path.endsWith('.cs') && onFile(uri)),
      host.on('benchmark/didChange', () => this.refreshSoon()),
    ];
    this.refreshSoon();
  }

  private refreshSoon(): void {
    clearTimeout(this.timer);
    // Without a folder or a host there are no benchmarks, and nothing to tell the user.
    this.timer = setTimeout(() => void this.refresh().catch(() => undefined), SETTLE_MS);
  }

  async refresh(): Promise<void> {
    const turn = ++this.turn;
    const { benchmarks } = await this.host.request('benchmark/list', { limit: 100_000 });
    if (turn !== this.turn) return;
    this.all = benchmarks;
    this.changed.fire();
  }

  /** The benchmarks of each class, by `classKey`. */
  byClass(): Map<string, [Benchmark, ...Benchmark[]]> {
    const classes = new Map<string, [Benchmark, ...Benchmark[]]>();
    for (const benchmark of this.all)
      if (!classes.get(classKey(benchmark))?.push(benchmark)) classes.set(classKey(benchmark), [benchmark]);
    return classes;
  }

  dispose(): void {
    clearTimeout(this.timer);
    vscode.Disposable.from(...this.owned).dispose();
  }
}

/** Tells of settings in the project that a run did not use. */
export function showNotes(notes: string[] = []): void {
  for (const note of notes) void vscode.window.showWarningMessage(note);
}

function classKey(benchmark: Benchmark): string {
  return `${benchmark.project} ${benchmark.class}`;
}

export function benchmarkKey(benchmark: Benchmark): string {
  return `${benchmark.project} ${benchmark.id}`;
}

export function formatTime(nanoseconds: number | null): string {
  return nanoseconds === null ? '–' : formatValue(nanoseconds, 'nanoseconds');
}

export function formatAllocated({ allocatedBytes }: BenchmarkResult): string {
  return allocatedBytes === null ? '–' : allocatedBytes === 0 ? '0 B' : formatValue(allocatedBytes, 'bytes');
}

export function formatChange({ change }: BenchmarkResult): string {
  return change === null ? '' : withSign(change, (size) => formatShare(size, 1));
}

export function verdictOf({ change, changeErrorNs, significant }: BenchmarkResult): string {
  if (change === null) return 'First run';
  if (changeErrorNs === null) return 'Error unknown';
  return significant ? `${change > 0 ? 'Slower' : 'Faster'}, beyond the error` : 'Within the error';
}

export function describeResult(result: BenchmarkResult): string {
  const { meanNs, errorNs, stdDevNs } = result;
  const spread = errorNs === null ? '' : ` ± ${formatTime(errorNs)}, σ ${formatTime(stdDevNs)}`;
  return `${formatTime(meanNs)}${spread}, ${formatAllocated(result)}`;
}
