// All that the page knows of where it runs. The page does by itself whatever a shell leaves out.
import type { Client, Params, Result } from './client';
import type { PickOptions, Route, Surroundings } from './editor-protocol';

interface ShellEvents {
  navigate: (route: Route) => void;
  themeChanged: (dark: boolean) => void;
  hostRestarted: () => void;
  disconnected: (reason: string) => void;
}

export interface Shell {
  client: Client;
  start: (events: ShellEvents) => Promise<Surroundings>;
  /** Notes the route, so that a reload comes back to it. */
  remember: (route: Route, replace: boolean) => void;
  openSource?: (place: Params<'editor/openSource'>) => Promise<null>;
  pickPath?: (options: PickOptions) => Promise<string | null>;
  startInTerminal?: (params: Params<'session/start'>) => Promise<Result<'editor/startInTerminal'>>;
  didShow?: (view: Params<'editor/didShow'>) => Promise<null>;
}
