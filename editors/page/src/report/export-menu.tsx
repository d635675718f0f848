import { host } from '../app';
import { Menu } from '../components/controls';
import { saveAs } from '../components/path-picker';
import type { Params } from '../shell/client';

export type Scope = Pick<Params<'session/export'>, 'session' | 'filter'>;
type Export = [title: string, suffix: string, write: (scope: Scope, path: string) => Promise<unknown>];

const as =
  (format: Params<'session/export'>['format']): Export[2] =>
  (scope, path) =>
    host.request('session/export', { ...scope, format, path });
const folder =
  (include: Params<'session/save'>['include']): Export[2] =>
  ({ session }, path) =>
    host.request('session/save', { session, path, include });

const EXPORTS: Export[] = [
  ['HTML report', '.html', as('html')],
  ['speedscope', '.speedscope.json', as('speedscope')],
  ['Chromium trace', '.trace.json', as('chromium')],
  ['pprof', '.pb.gz', as('pprof')],
  ['Folded stacks', '.folded', as('folded')],
  ['Copy of the raw trace', '.trace', as('raw')],
  ['Session folder', '.diaghost', folder([])],
  ['Session folder with sources', '.diaghost', folder(['sources'])],
  ['Session folder with sources and dump', '.diaghost', folder(['sources', 'dump'])],
];

interface Props {
  name: string;
  /** Called only once the user has said where to save. */
  withScope: (write: (scope: Scope) => Promise<unknown>) => Promise<unknown>;
}

export function ExportMenu({ name, withScope }: Props) {
  const save = ([, suffix, write]: Export) => saveAs(name + suffix, (path) => withScope((scope) => write(scope, path)));
  return <Menu label="Export" icon="export" choices={EXPORTS.map((one) => [one, one[0]] as const)} onChoose={save} />;
}
