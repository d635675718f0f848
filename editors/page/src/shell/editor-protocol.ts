// What the page and the editor around it say to each other.
//
// Every message posted to or from the webview is one JSON-RPC 2.0 message. The editor answers the methods below itself
// and passes all others, `$/cancelRequest` included, to the host, whose notifications it passes back.

/** Slices of `diaghost watch` to merge: the workspace's own, or the fleet's. */
export interface Slices {
  from: 'workspace' | 'fleet';
  since?: string;
  until?: string;
  tags: Record<string, string[]>;
}

/** What a session is opened from: the path of a session folder or a trace file, or slices. */
export type Origin = string | Slices;

/** A screen of the page. `session` is a handle that is open already. */
export type Route =
  | { view: 'start'; compareWith?: Origin; tag?: [key: string, value: string] }
  | { view: 'report'; session?: string; path?: Origin; tab?: string; filter?: object }
  | { view: 'compare'; baseline: Origin; candidate: Origin }
  | { view: 'live'; pid?: number; session?: string; keepMs?: number };

export interface Surroundings {
  route: Route;
  /** The workspace's folder on the host. */
  workspace: string | null;
  /** Whether programs may be built and launched. */
  trusted: boolean;
}

export interface PickOptions {
  mode: 'open' | 'save';
  title: string;
  /** A path to start from. */
  suggested?: string;
}

/** Requests from the page. */
export interface EditorRequests {
  'editor/ready': { params: Record<string, never>; result: Surroundings };
  /** `file` is a path on the host. `line` is as recorded, from 1; `source/get` says where it stands now. */
  'editor/openSource': { params: { session: string; file: string; line: number }; result: null };
  /** Gives a path on the host, or null if the user cancels. */
  'editor/pickPath': { params: PickOptions; result: string | null };
  /** Like `session/start`, with the program's streams on one of the editor's terminals. */
  'editor/startInTerminal': { params: object; result: { session: string; path: string; pid: number } };
  /** The session and filter on screen, for the gutter to follow. */
  'editor/didShow': { params: { session: string; filter: object }; result: null };
}

/** Notifications from the editor. */
export interface EditorNotifications {
  'editor/navigate': Route;
  /** Every session handle is void; the page opens its session again by path. */
  'editor/hostDidRestart': Record<string, never>;
}
