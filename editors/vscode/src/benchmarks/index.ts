// BenchmarkDotNet in VS Code: the gutter, the view, the history and their commands.
import * as vscode from 'vscode';
import type { Benchmark, BenchmarkResult, Methods } from '../../../generated/protocol';
import type { Host } from '../host';
import { fromHost, startOfLine } from '../paths';
import { Gutter, runSettings } from './gutter';
import { HistoryPanel } from './history';
import { Benchmarks, showNotes } from './model';
import { BenchmarksView } from './view';

type Profiled = Methods['benchmark/profile']['result'];

/** A test item, an entry of the view, or the argument of one of the host's code lenses. */
type Target = { id: string } | { benchmark: string; project: string };

function withProgress<T>(
  title: string,
  work: (token: vscode.CancellationToken) => Promise<T>,
): Thenable<T | undefined> {
  const options = { title, location: vscode.ProgressLocation.Notification, cancellable: true };
  return vscode.window.withProgress(options, (_, token) =>
    work(token).catch((error: unknown) => {
      if (token.isCancellationRequested) return undefined;
      throw error;
    }),
  );
}

/** `showHotLines` makes the session the one whose hot lines the editors show. */
export function registerBenchmarks(host: Host, showHotLines: (profiled: Profiled) => unknown): vscode.Disposable {
  const benchmarks = new Benchmarks(host);
  const gutter = new Gutter(host, benchmarks);
  const history = new HistoryPanel(host);
  const output = vscode.window.createOutputChannel('diaghost benchmarks');

  const resolve = async (target: Target | undefined): Promise<Benchmark[]> => {
    await vscode.workspace.saveAll(false);
    await benchmarks.refresh();
    if (target) return gutter.benchmarksOf('id' in target ? target : { id: `${target.project} ${target.benchmark}` });
    const choices = benchmarks.all.map((benchmark) => ({ label: benchmark.id, benchmark }));
    const choice = await vscode.window.showQuickPick(choices, { placeHolder: 'Benchmark' });
    return choice ? [choice.benchmark] : [];
  };
  const run = (selected: Benchmark[]) =>
    selected.length > 0 && withProgress('Running benchmarks', (token) => gutter.run(selected, token));

  const profile = async (selected: Benchmark[]) => {
    const [first] = selected;
    if (!first) return;
    const params = {
      benchmark: selected.length > 1 ? first.class : first.id,
      project: first.project,
      job: runSettings().job,
    };
    const profiled = await withProgress(`Profiling ${params.benchmark}`, (token) =>
      host.request('benchmark/profile', params, token),
    );
    if (!profiled) return;
    showNotes(profiled.notes);
    await showHotLines(profiled);
    await vscode.window.showTextDocument(fromHost(profiled.file), { selection: startOfLine(profiled.line) });
  };

  const command = (name: string, action: (argument: never) => unknown) =>
    vscode.commands.registerCommand(`diaghost.benchmarks.${name}`, action);
  return vscode.Disposable.from(
    benchmarks,
    gutter,
    history,
    output,
    host.on('benchmark/output', ({ text }) => output.append(text)),
    vscode.window.registerTreeDataProvider('diaghost.benchmarks', new BenchmarksView(benchmarks)),
    command('refresh', () => benchmarks.refresh()),
    command('runAll', () => run(benchmarks.all)),
    command('run', async (target?: Target) => run(await resolve(target))),
    command('profile', async (target?: Target) => profile(await resolve(target))),
    command('history', (result: BenchmarkResult) => history.show(result)),
  );
}
