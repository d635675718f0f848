import * as vscode from 'vscode';
import { formatDate, formatDuration } from '../../page/src/format';
import type { Route } from '../../page/src/shell/editor-protocol';
import { registerBenchmarks } from './benchmarks';
import { Gutter } from './gutter';
import { Host, settings } from './host';
import { PageView, pickPath, type Services } from './page-view';
import { toHost } from './paths';
import { followRunningProgram } from './running-program';
import { Sessions } from './sessions';
import { provideSources } from './sources';

const HOST_SETTINGS = ['diaghost.host', 'diaghost.prefixMaps', 'diaghost.sessionsDir'];

let activeHost: Host | undefined;

/** A page of which there is one at most. */
class SinglePage {
  view: PageView | undefined;

  constructor(
    private readonly services: Services,
    private readonly title: string,
    private readonly viewColumn: vscode.ViewColumn,
  ) {}

  show(route?: Route, preserveFocus = false): void {
    if (this.view) {
      this.view.panel.reveal(undefined, preserveFocus);
      if (route) this.view.navigate(route);
      return;
    }
    const where = { viewColumn: this.viewColumn, preserveFocus };
    const panel = vscode.window.createWebviewPanel('diaghost.page', this.title, where, {
      retainContextWhenHidden: true,
    });
    this.view = new PageView(this.services, panel, route ?? { view: 'start' });
    panel.onDidDispose(() => (this.view = undefined));
  }
}

async function chooseSession(host: Host): Promise<string | null> {
  const { sessions } = await host.request('session/list', {});
  const saved = sessions.map(({ name, startedAt, durationMs, path }) => ({
    // In a label, $(name) would become an icon.
    label: name.replaceAll('$(', '\\$('),
    description: `${startedAt ? formatDate(startedAt) : ''}  ${formatDuration(durationMs)}`,
    path,
  }));
  const other = { label: '$(folder-opened) A trace file…', path: undefined };
  const choice = await vscode.window.showQuickPick([...saved, other], { placeHolder: 'Session to open' });
  return choice ? (choice.path ?? pickPath(host, { mode: 'open', title: 'Open a trace' })) : null;
}

function provideReports(services: Services): vscode.Disposable {
  return vscode.window.registerCustomEditorProvider(
    'diaghost.report',
    {
      openCustomDocument: (uri) => ({ uri, dispose: () => undefined }),
      resolveCustomEditor: ({ uri }, panel) =>
        void new PageView(services, panel, { view: 'report', path: toHost(uri) }),
    },
    { webviewOptions: { retainContextWhenHidden: true } },
  );
}

function provideLivePage(services: Services): vscode.Disposable {
  const page = new SinglePage(services, 'Live diagnostics', vscode.ViewColumn.Beside);
  let pid: number | undefined;
  const route = (): Route => ({ view: 'live', pid, keepMs: 60_000 * settings().get('live.keepMinutes', 60) });
  return vscode.Disposable.from(
    vscode.commands.registerCommand('diaghost.showLive', () => page.show(page.view ? undefined : route())),
    vscode.debug.onDidTerminateDebugSession(() => (pid = undefined)),
    vscode.tasks.onDidEndTaskProcess(() => vscode.debug.activeDebugSession ?? (pid = undefined)),
    followRunningProgram((started, isDebugged) => {
      // A process id from this machine would name another process on a remote host.
      if (services.host.isRemote) return;
      pid = started;
      if (page.view || (isDebugged && settings().get('live.openOnDebug'))) page.show(route(), true);
    }),
  );
}

/** Only a workspace with .NET projects has the host look for benchmarks. */
async function provideBenchmarks({ host, sessions }: Services, context: vscode.ExtensionContext): Promise<void> {
  const watcher = vscode.workspace.createFileSystemWatcher('**/*.csproj');
  const created = new Promise((resolve) => watcher.onDidCreate(resolve));
  context.subscriptions.push(watcher);
  if ((await vscode.workspace.findFiles('**/*.csproj', '**/node_modules', 1)).length === 0) await created;
  context.subscriptions.push(registerBenchmarks(host, ({ session }) => sessions.show({ session })));
  await vscode.commands.executeCommand('setContext', 'diaghost.hasProjects', true);
}

export function activate(context: vscode.ExtensionContext): void {
  const host = (activeHost = new Host());
  const sessions = new Sessions(host);
  const gutter = new Gutter(host, sessions);
  const services = { dist: vscode.Uri.joinPath(context.extensionUri, 'dist'), host, sessions };
  const profiler = new SinglePage(services, 'Profiler', vscode.ViewColumn.Active);
  const command = (name: string, action: () => unknown) => vscode.commands.registerCommand(`diaghost.${name}`, action);

  void provideBenchmarks(services, context);
  context.subscriptions.push(
    host,
    sessions,
    gutter,
    provideSources(host),
    provideReports(services),
    provideLivePage(services),
    command('showProfiler', () => profiler.show()),
    command('openSession', async () => {
      const path = await chooseSession(host);
      if (path) profiler.show({ view: 'report', path });
    }),
    command('stopRecording', () => sessions.stopRecording()),
    command('toggleHotLines', () => gutter.toggle()),
    command('restartHost', () => host.restart()),
    vscode.workspace.onDidGrantWorkspaceTrust(() => host.restart()),
    vscode.workspace.onDidChangeConfiguration(
      (change) => HOST_SETTINGS.some((name) => change.affectsConfiguration(name)) && host.restart(),
    ),
  );
}

export function deactivate(): Promise<void> | undefined {
  return activeHost?.stop();
}
