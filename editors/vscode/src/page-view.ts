// The profiler page in a webview: answers what it asks of the editor, and passes the rest on to the host.
import { randomBytes } from 'node:crypto';
import * as vscode from 'vscode';
import { ErrorCodes, ResponseError } from 'vscode-languageclient/node';
import type { Methods } from '../../generated/protocol';
import { messageOf } from '../../page/src/format';
import type { EditorRequests, PickOptions, Route } from '../../page/src/shell/editor-protocol';
import type { Host } from './host';
import { fromHost, toHost } from './paths';
import { OPENING, type Sessions } from './sessions';
import { openSource } from './sources';
import { startInTerminal } from './terminal';

export interface Services {
  dist: vscode.Uri;
  host: Host;
  sessions: Sessions;
}

interface Message {
  id?: number | string;
  method: string;
  params: { id?: number | string };
}

type Handlers = {
  [M in keyof EditorRequests]: (params: EditorRequests[M]['params']) => Promise<EditorRequests[M]['result'] | void>;
};

export async function pickPath(host: Host, { mode, title, suggested }: PickOptions): Promise<string | null> {
  if (host.isRemote)
    return (await vscode.window.showInputBox({ title, prompt: 'A path on the host', value: suggested })) ?? null;
  const options = { title, defaultUri: suggested ? fromHost(suggested) : undefined };
  const uri = await (mode === 'save'
    ? vscode.window.showSaveDialog(options)
    : vscode.window.showOpenDialog(options).then((uris) => uris?.[0]));
  return uri ? toHost(uri) : null;
}

function pageHtml(webview: vscode.Webview, dist: vscode.Uri): string {
  const nonce = randomBytes(16).toString('hex');
  const address = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(dist, name)).toString();
  const policy = `default-src 'none'; script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; img-src data:`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<link rel="stylesheet" href="${address('page.css')}">
<script defer nonce="${nonce}" src="${address('page.js')}"></script>
</head>
<body></body>
</html>`;
}

export class PageView {
  private readonly running = new Map<Message['id'], vscode.CancellationTokenSource>();
  /** The handles that this page opened, which end with it. */
  private readonly opened = new Set<string>();

  constructor(
    private readonly services: Services,
    readonly panel: vscode.WebviewPanel,
    private route: Route,
  ) {
    const { host, dist } = services;
    const owned = vscode.Disposable.from(
      panel.webview.onDidReceiveMessage((message: Message) => void this.receive(message)),
      host.onNotification(({ method, params }) => this.post({ method, params })),
      host.onDidRestart(() => {
        this.opened.clear();
        this.post({ method: 'editor/hostDidRestart', params: {} });
      }),
    );
    panel.onDidDispose(() => {
      owned.dispose();
      for (const request of this.running.values()) request.cancel();
      this.running.clear();
      this.closeSessions();
    });
    panel.webview.options = { enableScripts: true, localResourceRoots: [dist] };
    panel.webview.html = pageHtml(panel.webview, dist);
  }

  navigate(route: Route): void {
    this.route = route;
    this.post({ method: 'editor/navigate', params: route });
  }

  private closeSessions(): void {
    for (const session of this.opened) this.services.host.request('session/close', { session }).catch(() => undefined);
    this.opened.clear();
  }

  private post(message: object): void {
    void this.panel.webview.postMessage({ jsonrpc: '2.0', ...message });
  }

  private handlers(): Handlers {
    const { host, sessions } = this.services;
    const root = vscode.workspace.workspaceFolders?.[0]?.uri;
    return {
      'editor/ready': () =>
        Promise.resolve({
          route: this.route,
          workspace: root ? toHost(root) : null,
          trusted: vscode.workspace.isTrusted,
        }),
      'editor/openSource': (place) => openSource(host, place, this.panel.viewColumn),
      'editor/pickPath': (options) => pickPath(host, options),
      'editor/startInTerminal': (params) => startInTerminal(host, params as Methods['session/start']['params']),
      'editor/didShow': (shown) => sessions.show(shown),
    };
  }

  private async receive({ id, method, params }: Message): Promise<void> {
    if (method === '$/cancelRequest') this.running.get(params.id)?.cancel();
    if (id === undefined) return;
    const own = (this.handlers() as Record<string, ((params: never) => Promise<unknown>) | undefined>)[method];
    const request = new vscode.CancellationTokenSource();
    let reply: object;
    this.running.set(id, request);
    try {
      const result = await (own ? own(params as never) : this.services.host.forward(method, params, request.token));
      if ([...OPENING, 'editor/startInTerminal'].includes(method))
        this.opened.add((result as { session: string }).session);
      reply = { result: result ?? null };
    } catch (error) {
      const other = { code: ErrorCodes.InternalError, message: messageOf(error), data: { kind: 'failed' } };
      reply = { error: error instanceof ResponseError ? error.toJson() : other };
    }
    if (this.running.delete(id)) this.post({ id, ...reply });
    // The page was closed meanwhile, and a recording that it started would go on unseen.
    else this.closeSessions();
  }
}
