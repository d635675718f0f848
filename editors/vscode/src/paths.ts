// Places here and on the host. Their paths differ when the host runs through SSH or WSL.
import * as vscode from 'vscode';

type Pair = [from: string, to: string];

function translate(path: string, pairs: Pair[]): string {
  const longestFirst = pairs
    .map(([from, to]): Pair => [from.replace(/\/$/, ''), to.replace(/\/$/, '')])
    .sort(([a], [b]) => b.length - a.length);
  const [from, to] = longestFirst.find(([from]) => `${path}/`.startsWith(`${from}/`)) ?? ['', ''];
  return to + path.slice(from.length);
}

function folders(): Pair[] {
  const root = vscode.workspace.workspaceFolders?.[0]?.uri;
  const map = vscode.workspace.getConfiguration('diaghost').get<Record<string, string>>('host.pathMap', {});
  return Object.entries(map).map(([here, there]) => [
    (root && here.startsWith('.') ? vscode.Uri.joinPath(root, here) : vscode.Uri.file(here)).path,
    there,
  ]);
}

export function toHost(uri: vscode.Uri): string {
  return translate(uri.path, folders());
}

export function fromHost(path: string): vscode.Uri {
  const backwards = folders().map(([here, there]): Pair => [there, here]);
  return vscode.Uri.file(translate(path, backwards));
}

/** The host counts lines from 1. */
export function startOfLine(line: number): vscode.Range {
  const position = new vscode.Position(Math.max(line - 1, 0), 0);
  return new vscode.Range(position, position);
}

export const uriConverters = {
  code2Protocol: (uri: vscode.Uri) => (uri.scheme === 'file' ? uri.with({ path: toHost(uri) }) : uri).toString(),
  protocol2Code: (text: string) => fromHost(vscode.Uri.parse(text).path),
};
