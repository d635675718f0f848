// Learns the process that VS Code runs or debugs.
import * as vscode from 'vscode';

interface AdapterMessage {
  event?: string;
  body?: { systemProcessId?: number };
}

export function followRunningProgram(started: (pid: number, isDebugged: boolean) => void): vscode.Disposable {
  return vscode.Disposable.from(
    vscode.debug.registerDebugAdapterTrackerFactory('*', {
      createDebugAdapterTracker: () => ({
        onDidSendMessage({ event, body }: AdapterMessage) {
          if (event === 'process' && body?.systemProcessId) started(body.systemProcessId, true);
        },
      }),
    }),
    vscode.tasks.onDidStartTaskProcess(({ execution: { task }, processId }) => {
      if (task.source !== 'diaghost' && task.group?.id !== vscode.TaskGroup.Build.id) started(processId, false);
    }),
  );
}
