// What the host has open, learnt from its answers: the session that editors show, and those that still record.
import * as vscode from 'vscode';
import type { Filter } from '../../generated/protocol';
import type { Exchange, Host } from './host';

/** The methods whose result has a new handle. */
export const OPENING = ['session/open', 'session/openRange', 'session/start', 'fleet/open'];

export interface Shown {
  session: string;
  filter?: Filter;
}

export class Sessions implements vscode.Disposable {
  shown: Shown | undefined;
  private readonly changed = new vscode.EventEmitter<void>();
  /** What is shown has changed or grown. */
  readonly onDidChange = this.changed.event;
  /** The path of each by its handle. */
  private readonly recording = new Map<string, string>();
  private readonly status = vscode.window.createStatusBarItem('diaghost.recording', vscode.StatusBarAlignment.Left);
  private readonly owned: vscode.Disposable;

  constructor(private readonly host: Host) {
    this.status.name = 'diaghost recording';
    this.status.text = '$(record) Recording';
    this.status.tooltip = 'Stop recording';
    this.status.command = 'diaghost.stopRecording';
    this.status.backgroundColor = new vscode.ThemeColor('statusBarItem.errorBackground');
    this.owned = vscode.Disposable.from(
      this.status,
      this.changed,
      host.onAnswer((exchange) => this.learn(exchange)),
      host.on('session/didChange', ({ session }) => session === this.shown?.session && this.changed.fire()),
      host.on('session/didStop', ({ session }) => {
        this.recording.delete(session);
        this.update();
      }),
      host.onDidRestart(() => this.reconnect()),
    );
  }

  async show(shown: Shown): Promise<void> {
    await this.host.request('workspace/showSession', shown);
  }

  async stopRecording(): Promise<void> {
    await Promise.all([...this.recording.keys()].map((session) => this.host.request('session/stop', { session })));
  }

  dispose(): void {
    this.owned.dispose();
  }

  private learn({ method, params, result }: Exchange): void {
    const { session } = params as Partial<Shown>;
    if (OPENING.includes(method)) {
      const opened = result as { session: string; path: string; recording?: boolean };
      if (opened.recording ?? true) this.recording.set(opened.session, opened.path);
      this.shown = { session: opened.session };
    } else if (method === 'workspace/showSession') this.shown = params as Shown;
    else if (method === 'session/close' && session !== undefined) {
      this.recording.delete(session);
      if (session === this.shown?.session) this.shown = undefined;
    } else return;
    this.update();
  }

  /** A detached recording went on meanwhile, and can still be stopped from here. */
  private reconnect(): void {
    const paths = new Set(this.host.isRemote ? this.recording.values() : []);
    this.recording.clear();
    this.shown = undefined;
    this.update();
    for (const path of paths) this.host.request('session/open', { path }).catch(() => undefined);
  }

  private update(): void {
    if (this.recording.size > 0) this.status.show();
    else this.status.hide();
    this.changed.fire();
  }
}
