// Opening a profile's source: the file here if there is one, else the host's text, read-only.
import * as vscode from 'vscode';
import type { Host } from './host';
import { fromHost, startOfLine } from './paths';

export function provideSources(host: Host): vscode.Disposable {
  return vscode.workspace.registerTextDocumentContentProvider('diaghost', {
    provideTextDocumentContent: async ({ query, path }) =>
      (await host.request('source/get', { session: query, file: path })).text,
  });
}

export async function openSource(
  host: Host,
  { session, file, line }: { session: string; file: string; line: number },
  beside: vscode.ViewColumn | undefined,
): Promise<void> {
  const local = fromHost(file);
  const isHere = await vscode.workspace.fs.stat(local).then(Boolean, () => false);
  // The recorded line may have moved. A file outside the workspace is one that only the editor may read.
  const now = await host.request('source/get', { session, file, line: Math.max(line, 1) }).catch((error: unknown) => {
    if (!isHere) throw error;
  });
  await vscode.window.showTextDocument(
    isHere ? local : vscode.Uri.from({ scheme: 'diaghost', path: file, query: session }),
    {
      selection: startOfLine(now?.line ?? line),
      viewColumn: beside === vscode.ViewColumn.One ? vscode.ViewColumn.Two : vscode.ViewColumn.One,
    },
  );
}
