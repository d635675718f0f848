// Opening sessions, and closing those that the page has moved on from.
import type { Summary } from '../../generated/protocol';
import { host } from './app';
import { baseName } from './format';
import type { Origin } from './shell/editor-protocol';

const LONG_AGO = new Date(0).toISOString();

/** Whether each session that the page has shown still records, by handle. */
const held = new Map<string, boolean>();

export function sessionName({ name, path }: { name?: string | null; path: string }): string {
  return name || baseName(path);
}

export function originName(origin: Origin): string {
  if (typeof origin === 'string') return baseName(origin);
  const tags = Object.entries(origin.tags).map(([key, values]) => `${key}=${values.join('|')}`);
  return [origin.from === 'fleet' ? 'Fleet' : 'Slices', ...tags].join(' ');
}

/** Left to itself, the fleet looks back for an hour only. */
export function fleetParams<T extends { since?: string }>(choice: T): T {
  return { ...choice, since: choice.since ?? LONG_AGO };
}

export function openSession(origin: Origin, signal?: AbortSignal, workDoneToken?: string): Promise<Summary> {
  if (typeof origin === 'string') return host.request('session/open', { path: origin, workDoneToken }, signal);
  const { from, ...choice } = origin;
  return from === 'fleet'
    ? host.request('fleet/open', fleetParams(choice), signal)
    : host.request('session/openRange', choice, signal);
}

export async function closeSession(session: string): Promise<void> {
  held.delete(session);
  await host.request('session/close', { session });
}

/** Notes what is on screen, and frees the host's memory of the rest. Closing would stop a recording, so those stay. */
export function showOnly(...shown: Summary[]): void {
  for (const [session, recording] of held)
    if (!recording && !shown.some((one) => one.session === session)) closeSession(session).catch(() => undefined);
  for (const { session, recording } of shown) held.set(session, recording);
}

host.on('session/didStop', ({ session }) => held.has(session) && held.set(session, false));
host.on('editor/hostDidRestart', () => held.clear());
addEventListener('pagehide', () => showOnly());
