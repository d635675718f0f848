// The shell in a browser: a WebSocket to `diaghost ui`, and the route in the address's fragment.
import { textOf } from '../format';
import { Client, type Message } from './client';
import type { Origin, Route, Slices } from './editor-protocol';
import type { Shell } from './shell';

const DISCONNECTED =
  'The connection to diaghost has ended; run `diaghost ui` again and open the address that it prints.';

/** A path is absolute, so it never looks like JSON. */
function originOf(text: string): Origin {
  return text.startsWith('{') ? (JSON.parse(text) as Slices) : text;
}

function routeFromAddress(): Route {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const { view, path, session, tab, baseline, candidate, pid } = fields;
  if (view === 'compare' && baseline && candidate)
    return { view, baseline: originOf(baseline), candidate: originOf(candidate) };
  if (view === 'live') return { view, session, pid: Number(pid) || undefined };
  return (path ?? session) ? { view: 'report', path: path && originOf(path), session, tab } : { view: 'start' };
}

function addressOf(route: Route): string {
  // A path outlives a handle, and the ids in a filter are the handle's.
  const lasting = route.view === 'report' && route.path ? { ...route, session: undefined, filter: undefined } : route;
  const fields = Object.entries(lasting).flatMap(([key, value]) => (value ? [[key, textOf(value)]] : []));
  return `#${new URLSearchParams(fields).toString()}`;
}

export function browserShell(): Shell {
  const socket = new WebSocket(`ws://${location.host}/socket${location.search}`);
  const client = new Client((message) => {
    if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
    else client.failAll(DISCONNECTED);
  });
  socket.onmessage = (event: MessageEvent<string>) => client.receive(JSON.parse(event.data) as Message);

  return {
    client,
    async start(events) {
      const dark = matchMedia('(prefers-color-scheme: dark)');
      dark.onchange = () => events.themeChanged(dark.matches);
      events.themeChanged(dark.matches);
      window.addEventListener('popstate', () => events.navigate(routeFromAddress()));
      socket.onclose = () => {
        client.failAll(DISCONNECTED);
        events.disconnected(DISCONNECTED);
      };
      await new Promise((resolve) => (socket.onopen = resolve));
      const { root, trusted } = await client.request('workspace/info', {});
      return { route: routeFromAddress(), workspace: root, trusted };
    },
    remember(route, replace) {
      if (replace) history.replaceState(null, '', addressOf(route));
      else history.pushState(null, '', addressOf(route));
    },
  };
}
