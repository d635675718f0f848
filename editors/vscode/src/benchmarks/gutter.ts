// Run buttons in the gutter. VS Code draws them for test items, so each benchmark and class is one.
import * as vscode from 'vscode';
import type { Benchmark } from '../../../generated/protocol';
import { messageOf } from '../../../page/src/format';
import { type Host, settings } from '../host';
import { fromHost, startOfLine } from '../paths';
import { benchmarkKey, type Benchmarks, describeResult, formatChange, showNotes, verdictOf } from './model';

export function runSettings() {
  return {
    job: settings().get<'Dry' | 'Short' | 'Medium' | 'Default'>('benchmarks.job', 'Short'),
    inProcess: settings().get('benchmarks.inProcess', false),
  };
}

export class Gutter implements vscode.Disposable {
  private readonly controller = vscode.tests.createTestController('diaghost.benchmarks', 'Benchmarks');
  private readonly profile;
  private readonly items = new Map<string, vscode.TestItem>();
  private readonly listener;

  constructor(
    private readonly host: Host,
    private readonly benchmarks: Benchmarks,
  ) {
    this.profile = this.controller.createRunProfile(
      'Run benchmark',
      vscode.TestRunProfileKind.Run,
      (request, token) => {
        const excluded = new Set(request.exclude?.flatMap((item) => this.benchmarksOf(item)));
        const included = request.include?.flatMap((item) => this.benchmarksOf(item)) ?? benchmarks.all;
        return this.run(
          included.filter((benchmark) => !excluded.has(benchmark)),
          token,
          request,
        );
      },
    );
    this.controller.refreshHandler = () => benchmarks.refresh();
    this.listener = benchmarks.onDidChange(() => this.update());
  }

  /** An item that is still there is kept, and with it the state of its last run. */
  private place(id: string, label: string, file: string, line: number): vscode.TestItem {
    const known = this.items.get(id);
    const uri = fromHost(file);
    const item = known?.uri?.path === uri.path ? known : this.controller.createTestItem(id, label, uri);
    item.range = startOfLine(line);
    this.items.set(id, item);
    return item;
  }

  private update(): void {
    const classes = [...this.benchmarks.byClass()].map(([key, members]) => {
      const item = this.place(key, members[0].class, members[0].file, members[0].classLine);
      item.children.replace(members.map((one) => this.place(benchmarkKey(one), one.name, one.file, one.line)));
      return item;
    });
    this.controller.items.replace(classes);
  }

  benchmarksOf({ id }: { id: string }): Benchmark[] {
    return this.benchmarks.byClass().get(id) ?? this.benchmarks.all.filter((one) => benchmarkKey(one) === id);
  }

  async run(selected: Benchmark[], token: vscode.CancellationToken, request?: vscode.TestRunRequest): Promise<void> {
    const itemsOf = (some: Benchmark[]) => some.flatMap((one) => this.items.get(benchmarkKey(one)) ?? []);
    const run = this.controller.createTestRun(
      request ?? new vscode.TestRunRequest(itemsOf(selected), [], this.profile),
    );
    const stop = new vscode.CancellationTokenSource();
    const listeners = vscode.Disposable.from(
      stop,
      token.onCancellationRequested(() => stop.cancel()),
      run.token.onCancellationRequested(() => stop.cancel()),
      this.host.on('benchmark/output', ({ text }) => run.appendOutput(text.replace(/\n/g, '\r\n'))),
    );

    itemsOf(selected).forEach((item) => run.enqueued(item));
    await vscode.workspace.saveAll(false);
    for (const project of new Set(selected.map((one) => one.project))) {
      const own = selected.filter((one) => one.project === project);
      try {
        itemsOf(own).forEach((item) => run.started(item));
        await this.runProject(run, project, own, stop.token);
      } catch (error) {
        if (stop.token.isCancellationRequested) break;
        const message = messageOf(error);
        itemsOf(own).forEach((item) => run.errored(item, new vscode.TestMessage(message)));
        void vscode.window.showErrorMessage(message);
      }
    }
    listeners.dispose();
    run.end();
  }

  private async runProject(run: vscode.TestRun, project: string, own: Benchmark[], token: vscode.CancellationToken) {
    const params = { project, benchmarks: own.map(({ id }) => id), ...runSettings() };
    const { results, failures, notes } = await this.host.request('benchmark/run', params, token);
    showNotes(notes);
    for (const result of results) {
      const name = `${result.benchmark} ${result.parameters}`.trim();
      run.appendOutput(`${name}: ${describeResult(result)}. ${verdictOf(result)} ${formatChange(result)}\r\n`);
    }
    for (const benchmark of own) {
      const item = this.items.get(benchmarkKey(benchmark));
      const isOwn = (result: { benchmark: string }) => result.benchmark === benchmark.id;
      if (!item) continue;
      if (failures.some(isOwn)) run.failed(item, new vscode.TestMessage('It failed; see why in the output.'));
      else if (results.some(isOwn)) run.passed(item);
      else run.skipped(item);
    }
  }

  dispose(): void {
    this.listener.dispose();
    this.controller.dispose();
  }
}
