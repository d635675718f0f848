// The host's process: started on first use, and again if it dies.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import * as vscode from 'vscode';
import {
  CloseAction,
  ErrorAction,
  LanguageClient,
  type LanguageClientOptions,
  WorkDoneProgress,
} from 'vscode-languageclient/node';
import description from '../../../protocol/openrpc.json';
import type { Methods, Notifications } from '../../generated/protocol';
import { messageOf } from '../../page/src/format';
import { uriConverters } from './paths';

/** A host that dies more often than this stays down until it is next used. */
const MAX_DEATHS_A_MINUTE = 4;
const NOTIFICATIONS = description.methods
  .filter((method) => 'x-sent-by' in method && !/^(\$|textDocument|window)\//.test(method.name))
  .map((method) => method.name);
const LENS_COMMANDS: Record<string, string | undefined> = {
  'diaghost.runBenchmark': 'diaghost.benchmarks.run',
  'diaghost.profileBenchmark': 'diaghost.benchmarks.profile',
};

export const settings = (): vscode.WorkspaceConfiguration => vscode.workspace.getConfiguration('diaghost');

export interface Exchange {
  method: string;
  params: unknown;
  result?: unknown;
}

export class Host implements vscode.Disposable {
  private readonly output = vscode.window.createOutputChannel('diaghost');
  private readonly notified = new vscode.EventEmitter<Exchange>();
  private readonly answered = new vscode.EventEmitter<Exchange>();
  private readonly restarted = new vscode.EventEmitter<void>();
  readonly onNotification = this.notified.event;
  readonly onAnswer = this.answered.event;
  /** Every session handle is void. */
  readonly onDidRestart = this.restarted.event;
  private client: Promise<LanguageClient> | undefined;
  private deaths: number[] = [];

  get isRemote(): boolean {
    return settings().get<string[]>('host.command', []).length > 0;
  }

  /** VS Code withholds a workspace's own values of these settings until it is trusted. */
  get command(): string[] {
    return this.isRemote ? settings().get<string[]>('host.command', []) : [settings().get('host.path', ''), 'serve'];
  }

  request<M extends keyof Methods>(
    method: M,
    params: Methods[M]['params'],
    token?: vscode.CancellationToken,
  ): Promise<Methods[M]['result']> {
    return this.forward(method, params, token);
  }

  async forward(method: string, given: object, token?: vscode.CancellationToken): Promise<unknown> {
    const client = await (this.client ??= this.start());
    // A recording on another machine outlives the connection to it.
    const params = method === 'session/start' && this.isRemote ? { detached: true, ...given } : given;
    const progressToken = 'workDoneToken' in params ? (params.workDoneToken as string) : undefined;
    const progress =
      progressToken !== undefined &&
      client.onProgress(WorkDoneProgress.type, progressToken, (value) =>
        this.notified.fire({ method: '$/progress', params: { token: progressToken, value } }),
      );
    try {
      const result: unknown = await (token
        ? client.sendRequest(method, params, token)
        : client.sendRequest(method, params));
      this.answered.fire({ method, params, result });
      return result;
    } finally {
      if (progress) progress.dispose();
    }
  }

  on<N extends keyof Notifications>(name: N, handler: (params: Notifications[N]) => void): vscode.Disposable {
    return this.onNotification(({ method, params }) => method === name && handler(params as Notifications[N]));
  }

  /** Takes up new settings or trust, if it runs at all. */
  async restart(): Promise<void> {
    if (!this.client) return;
    await this.stop();
    this.restarted.fire();
  }

  async stop(): Promise<void> {
    const client = this.client;
    this.client = undefined;
    // Stopping a recording can take five seconds.
    await client?.then((running) => running.dispose(15_000)).catch(() => undefined);
  }

  dispose(): void {
    vscode.Disposable.from(this.output, this.notified, this.answered, this.restarted).dispose();
  }

  private async start(): Promise<LanguageClient> {
    const [program = '', ...args] = this.command;
    try {
      const child = spawn(program, args);
      await once(child, 'spawn');
      const client = new LanguageClient('diaghost', () => Promise.resolve(child), this.options());
      for (const method of NOTIFICATIONS)
        client.onNotification(method, (params: unknown) => this.notified.fire({ method, params }));
      await client.start();
      return client;
    } catch (error) {
      this.client = undefined;
      throw new Error(`Cannot run '${program}' (${messageOf(error)}): install diaghost, or set diaghost.host.path`);
    }
  }

  private options(): LanguageClientOptions {
    return {
      documentSelector: [{ scheme: 'file' }],
      outputChannel: this.output,
      uriConverters,
      initializationOptions: {
        trusted: vscode.workspace.isTrusted,
        sessionsDir: settings().get('sessionsDir') || undefined,
        prefixMaps: settings().get('prefixMaps'),
      },
      initializationFailedHandler: () => false,
      errorHandler: {
        error: () => ({ action: ErrorAction.Continue, handled: true }),
        closed: () => {
          this.died();
          return { action: CloseAction.DoNotRestart, handled: true };
        },
      },
      middleware: {
        provideInlayHints: (document, range, token, next) =>
          settings().get('hotLines.inlayHints') ? next(document, range, token) : [],
        executeCommand: (command, args: unknown[]) =>
          vscode.commands.executeCommand(LENS_COMMANDS[command] ?? command, ...args),
      },
    };
  }

  private died(): void {
    this.client = undefined;
    this.deaths = [...this.deaths.filter((time) => time > Date.now() - 60_000), Date.now()];
    if (this.deaths.length > MAX_DEATHS_A_MINUTE)
      void vscode.window.showErrorMessage('The diaghost host keeps ending: its output channel may say why.');
    // Once the client has let go of its commands, whoever shows a session starts the next host by opening it again.
    else setTimeout(() => this.restarted.fire(), 200 * this.deaths.length);
  }
}
