// Recording a program that needs a terminal: `diaghost record` runs in one of the editor's, and the host opens its
// folder while it grows.
import { randomBytes } from 'node:crypto';
import { basename, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import * as vscode from 'vscode';
import type { Methods } from '../../generated/protocol';
import { type Host, settings } from './host';

type Start = Methods['session/start'];

function optionsOf({ tools, name, frequencyHz, durationMs, tags, options, target }: Start['params']): string[] {
  const single = {
    tools: tools?.join(','),
    name,
    frequency: frequencyHz,
    duration: durationMs && durationMs / 1000,
    'launch-profile': target.project?.launchProfile,
  };
  return [
    ...Object.entries(single).flatMap(([key, value]) => (value ? [`--${key}=${value}`] : [])),
    ...Object.entries(tags ?? {}).map(([key, value]) => `--tag=${key}=${value}`),
    ...Object.entries(options ?? {}).map(([key, value]) => `--option=${key}=${String(value)}`),
  ];
}

export async function startInTerminal(host: Host, params: Start['params']): Promise<Start['result']> {
  const root = vscode.workspace.workspaceFolders?.[0]?.uri.fsPath;
  const { launch, project } = params.target;
  const target = launch ?? (project && { ...project, program: project.path });
  if (!vscode.workspace.isTrusted) throw new Error('Launching a program needs a trusted workspace');
  if (!root || !target || host.isRemote)
    throw new Error("A terminal needs an open folder, a program and a local host: run 'diaghost record' instead");

  const name = basename(target.program);
  const folder = `${new Date().toISOString().replace(/\D/g, '').slice(0, 14)}-${randomBytes(3).toString('hex')}`;
  const path = resolve(root, settings().get<string>('sessionsDir') || '.diaghost/sessions', folder);
  const args = ['record', '-o', path, ...optionsOf(params), '--', target.program, ...(target.args ?? [])];
  const execution = new vscode.ProcessExecution(host.command[0] ?? '', args, {
    cwd: resolve(root, target.cwd ?? '.'),
    env: target.env,
  });
  const task = await vscode.tasks.executeTask(
    new vscode.Task({ type: 'process' }, vscode.TaskScope.Workspace, `Record ${name}`, 'diaghost', execution),
  );

  for (;;) {
    const hasEnded = !vscode.tasks.taskExecutions.includes(task);
    const summary = await host.request('session/open', { path }).catch(() => undefined);
    if (summary) return { session: summary.session, path, pid: summary.threads[0]?.pid ?? 0 };
    if (hasEnded) throw new Error(`${name} did not start: the terminal says why`);
    await sleep(100);
  }
}
