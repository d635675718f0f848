// Each line's share, over a bar that is redder with self time. Every line of the file gets a cell of the same width,
// so the code keeps its shape.
import * as vscode from 'vscode';
import type { HotLine } from '../../generated/protocol';
import { formatShare, formatValue } from '../../page/src/format';
import type { Host } from './host';
import { startOfLine, toHost } from './paths';
import type { Sessions } from './sessions';

const SETTLE_MS = 150;
const CELL = 'none; display: inline-block; text-align: right; padding-right: 0.5ch; font-size: 0.9em';
const BLANK = '\u00a0';

function decorate({ line, self, total }: HotLine, whole: number, unit: string): vscode.DecorationOptions {
  const width = Math.max(4, Math.round((100 * total) / whole));
  // From amber for a line that only calls, to red for one that does a quarter of all the work itself.
  const hue = Math.round(42 * (1 - Math.min(1, Math.sqrt(Math.max(0, 4 * self) / whole))));
  const bar = `linear-gradient(to right, hsla(${hue}, 90%, 50%, 0.6) ${width}%, transparent ${width}%)`;
  const describe = (weight: number) => `${formatShare(weight, whole)} (${formatValue(weight, unit)})`;
  return {
    range: startOfLine(line),
    hoverMessage: new vscode.MarkdownString().appendText(`Self ${describe(self)}, with its calls ${describe(total)}`),
    renderOptions: {
      before: { contentText: formatShare(total, whole), textDecoration: `${CELL}; background: ${bar}` },
    },
  };
}

export class Gutter implements vscode.Disposable {
  private readonly cell = vscode.window.createTextEditorDecorationType({
    before: { width: '7ch', margin: '0 1ch 0 0', color: new vscode.ThemeColor('editor.foreground') },
  });
  private readonly owned: vscode.Disposable;
  private visible = true;
  private timer: NodeJS.Timeout | undefined;
  private asked = 0;
  private painted = 0;

  constructor(
    private readonly host: Host,
    private readonly sessions: Sessions,
  ) {
    this.owned = vscode.Disposable.from(
      this.cell,
      sessions.onDidChange(() => this.refreshSoon()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.refreshSoon()),
      vscode.workspace.onDidChangeTextDocument(({ document }) => document.uri.scheme === 'file' && this.refreshSoon()),
    );
  }

  toggle(): void {
    this.visible = !this.visible;
    this.refreshSoon();
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.owned.dispose();
  }

  private refreshSoon(): void {
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      void this.refresh();
    }, SETTLE_MS);
  }

  /** An answer is used unless a later one came first, so a slow host still paints a session that keeps growing. */
  private async refresh(): Promise<void> {
    const turn = ++this.asked;
    const editors = vscode.window.visibleTextEditors;
    const cells = await Promise.all(editors.map(({ document }) => this.cellsOf(document).catch(() => [])));
    if (turn < this.painted) return;
    this.painted = turn;
    editors.forEach((editor, index) => editor.setDecorations(this.cell, cells[index] ?? []));
  }

  private async cellsOf(document: vscode.TextDocument): Promise<vscode.DecorationOptions[]> {
    const shown = this.sessions.shown;
    if (!this.visible || !shown || !['file', 'diaghost'].includes(document.uri.scheme)) return [];
    const file = document.uri.scheme === 'file' ? toHost(document.uri) : document.uri.path;
    const { lines, total, unit } = await this.host.request('profile/hotLines', { ...shown, file });
    if (lines.length === 0 || total <= 0) return [];
    const hot = new Map(lines.map((line) => [line.line - 1, decorate(line, total, unit)]));
    const renderOptions = { before: { contentText: BLANK, textDecoration: CELL } };
    return Array.from(
      { length: document.lineCount },
      (_, index) => hot.get(index) ?? { range: startOfLine(index + 1), renderOptions },
    );
  }
}
