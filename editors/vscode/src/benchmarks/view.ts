// The Benchmarks view: classes, their benchmarks, and the last result for each parameter set.
import * as vscode from 'vscode';
import type { Benchmark, BenchmarkResult } from '../../../generated/protocol';
import { fromHost, startOfLine } from '../paths';
import {
  benchmarkKey,
  type Benchmarks,
  describeResult,
  formatAllocated,
  formatChange,
  formatTime,
  verdictOf,
} from './model';

/** The id of a class or a benchmark is that of its item in the gutter. */
export type Entry =
  | { kind: 'class'; id: string; members: [Benchmark, ...Benchmark[]] }
  | { kind: 'benchmark'; id: string; benchmark: Benchmark }
  | { kind: 'result'; id: string; result: BenchmarkResult };

function openAt(file: string, line: number): vscode.Command {
  return { title: 'Open', command: 'vscode.open', arguments: [fromHost(file), { selection: startOfLine(line) }] };
}

function resultItem(result: BenchmarkResult): vscode.TreeItem {
  const slower = (result.change ?? 0) > 0;
  const color = new vscode.ThemeColor(slower ? 'charts.red' : 'charts.green');
  const figures = [formatChange(result), describeResult(result)].filter(Boolean);
  return {
    label: result.parameters || result.job,
    description: figures.join('  '),
    tooltip: [
      `Mean ${formatTime(result.meanNs)}`,
      `Error ${formatTime(result.errorNs)}`,
      `Standard deviation ${formatTime(result.stdDevNs)}`,
      `Allocated ${formatAllocated(result)}`,
      `${verdictOf(result)} ${formatChange(result)}`,
    ].join('\n'),
    iconPath: result.significant
      ? new vscode.ThemeIcon(slower ? 'arrow-up' : 'arrow-down', color)
      : new vscode.ThemeIcon('graph-line'),
    command: { title: 'Show history', command: 'diaghost.benchmarks.history', arguments: [result] },
  };
}

export class BenchmarksView implements vscode.TreeDataProvider<Entry> {
  readonly onDidChangeTreeData;

  constructor(private readonly benchmarks: Benchmarks) {
    this.onDidChangeTreeData = benchmarks.onDidChange;
  }

  getChildren(entry?: Entry): Entry[] {
    if (!entry) return [...this.benchmarks.byClass()].map(([id, members]) => ({ kind: 'class', id, members }));
    if (entry.kind === 'class') {
      // Overloads share their id and their results.
      const distinct = new Map(entry.members.map((benchmark) => [benchmarkKey(benchmark), benchmark]));
      return [...distinct].map(([id, benchmark]) => ({ kind: 'benchmark', id, benchmark }));
    }
    if (entry.kind === 'result') return [];
    return entry.benchmark.results.map((result, index) => ({ kind: 'result', id: `${entry.id} ${index}`, result }));
  }

  getTreeItem(entry: Entry): vscode.TreeItem {
    const { Expanded, None } = vscode.TreeItemCollapsibleState;
    if (entry.kind === 'result') return resultItem(entry.result);
    if (entry.kind === 'class') {
      const [{ class: label, file, classLine }] = entry.members;
      const iconPath = new vscode.ThemeIcon('symbol-class');
      return { label, iconPath, collapsibleState: Expanded, contextValue: 'class', command: openAt(file, classLine) };
    }
    const { name, file, line, results } = entry.benchmark;
    return {
      // A new id opens it when its first result comes.
      id: `${entry.id} ${results.length > 0}`,
      label: name,
      iconPath: new vscode.ThemeIcon('symbol-method'),
      collapsibleState: results.length > 0 ? Expanded : None,
      contextValue: 'benchmark',
      command: openAt(file, line),
    };
  }
}
