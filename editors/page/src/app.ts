// The page's one connection, and the state that every screen shares.
import { batch, type Signal, signal } from '@preact/signals';
import { messageOf } from './format';
import { browserShell } from './shell/browser';
import type { Route, Surroundings } from './shell/editor-protocol';
import { type WebviewApi, webviewShell } from './shell/webview';

declare const acquireVsCodeApi: (() => WebviewApi) | undefined;

export const shell = typeof acquireVsCodeApi === 'function' ? webviewShell(acquireVsCodeApi()) : browserShell();
export const host = shell.client;

export const surroundings = signal<Surroundings>();
export const route = signal<Route>({ view: 'start' });
/** A new object on each change of theme, so that whatever paints a canvas can depend on it. */
export const theme = signal({ dark: false });
export const notice = signal<{ text: string; failed: boolean }>();
/** Goes up each time a screen is entered, also the same one again. */
export const visit = signal(0);

let fullRoute: Route | undefined;

export function show(next: Route): void {
  fullRoute = next;
  batch(() => {
    route.value = next;
    visit.value++;
  });
}

export function navigate(next: Route): void {
  shell.remember(next, false);
  show(next);
}

/** Notes more of where the user is on this screen, to come back to after a reload or a restart of the host. */
export function refineRoute(refined: Route): void {
  fullRoute = refined;
  shell.remember(refined, true);
}

/** A new host gives the old handles to other sessions, so the screen is entered again without its own. */
export function showAgain(): void {
  const last = fullRoute ?? route.value;
  const lost = last.view === 'report' && !last.path;
  show(lost ? { view: 'start' } : 'session' in last ? { ...last, session: undefined } : last);
}

export function announce(text: string): void {
  notice.value = { text, failed: false };
}

/** Runs what the user asked for, and tells them if it fails. */
export function attempt(action: () => Promise<unknown>): void {
  action().catch((error: unknown) => (notice.value = { text: messageOf(error), failed: true }));
}

export function copyText(text: string, what = ''): void {
  attempt(async () => {
    await navigator.clipboard.writeText(text);
    announce(`Copied ${what}`);
  });
}

/** The value that a colour such as `--accent` has in the current theme. */
export function themeColor(name: string): string {
  return getComputedStyle(document.body).getPropertyValue(name);
}

/** A choice of the user's that lasts from one visit to the next, where the browser allows that. */
export function stored<T extends object>(name: string, initial: T): Signal<T> {
  const key = `diaghost ${name}`;
  const value = signal(initial);
  try {
    value.value = { ...initial, ...(JSON.parse(localStorage.getItem(key) ?? '{}') as Partial<T>) };
    value.subscribe((current) => localStorage.setItem(key, JSON.stringify(current)));
  } catch {
    // It lasts for this visit only.
  }
  return value;
}
