// Choosing a path on the host: with the editor's dialog, or in a browser with one of our own.
import { useState } from 'preact/hooks';
import { announce, attempt, host, shell, surroundings } from '../app';
import type { Result } from '../shell/client';
import type { PickOptions } from '../shell/editor-protocol';
import { Button, Field } from './controls';
import { ask, confirm, Dialog } from './dialog';
import type { Column } from './grid';
import { Icon } from './icon';
import { PagedGrid, useWindow } from './paged-grid';

type Entry = Result<'workspace/browse'>['rows'][number];

const ICONS = { folder: 'folder', session: 'flame', file: 'file' } as const;

const entryColumn: Column<Entry> = {
  id: 'name',
  title: 'Name',
  width: 200,
  grow: 1,
  text: (entry) => entry.name,
  render: (entry) => (
    <>
      <Icon name={ICONS[entry.kind]} />
      {entry.name}
    </>
  ),
};

/** A path that the user typed, starting from the workspace. */
export function inWorkspace(path: string): string {
  return path.startsWith('/') ? path : `${surroundings.value?.workspace?.replace(/\/$/, '') ?? ''}/${path}`;
}

export function fromWorkspace(path: string): string {
  const root = `${surroundings.value?.workspace}/`;
  return path.startsWith(root) ? path.slice(root.length) : path;
}

function splitPath(path: string): [folder: string, name: string] {
  const end = path.lastIndexOf('/') + 1;
  return [path.slice(0, end), path.slice(end)];
}

function PathDialog({ mode, title, suggested, answer }: PickOptions & { answer: (path: string | null) => void }) {
  const [text, setText] = useState(suggested ?? inWorkspace(''));
  const [chosen, setChosen] = useState<Entry>();
  const [folder, name] = splitPath(inWorkspace(text));
  const query = { path: folder, prefix: mode === 'open' ? name : '' };
  const window = useWindow((page, signal) => host.request('workspace/browse', { ...query, ...page }, signal), query);

  const type = (next: string) => {
    setText(next);
    setChosen(undefined);
  };
  const enter = (next: string) => type(mode === 'save' ? next + name : next);
  const open = (entry: Entry) =>
    entry.kind === 'folder' ? enter(`${folder}${entry.name}/`) : answer(folder + entry.name);
  const accept = () => {
    const entry = chosen ?? window.data?.rows.find((row) => row.name === name);
    if (entry) open(entry);
    else if (name || mode === 'open') answer(folder + name);
  };
  return (
    <Dialog title={title} action={mode === 'open' ? 'Open' : 'Save'} onAccept={accept} onCancel={() => answer(null)}>
      <div class="toolbar fields">
        <Field label="Path" value={text} onChange={type} />
        <Button disabled={folder === '/'} onClick={() => enter(splitPath(folder.slice(0, -1))[0])}>
          Up
        </Button>
      </div>
      <PagedGrid
        key={folder}
        label="Files"
        window={window}
        columns={[entryColumn]}
        keyOf={(entry) => entry.name}
        onSelect={([entry]) => setChosen(entry)}
        onOpen={open}
        autoFocus={document.activeElement?.matches('dialog .grid')}
        empty="Nothing here."
      />
    </Dialog>
  );
}

async function mayWrite(path: string): Promise<boolean> {
  const [folder, name] = splitPath(path);
  const { rows } = await host.request('workspace/browse', { path: folder, prefix: name });
  return !rows.some((row) => row.name === name) || confirm('Replace the file?', 'Replace', `${path} exists already.`);
}

export async function pickPath(options: PickOptions): Promise<string | null> {
  if (shell.pickPath) return shell.pickPath(options);
  const path = await ask<string | null>((answer) => <PathDialog {...options} answer={answer} />);
  return path && (options.mode === 'open' || (await mayWrite(path))) ? path : null;
}

/** Asks where to save, has `write` do it, and says how it went. */
export function saveAs(name: string, write: (path: string) => Promise<unknown>): void {
  attempt(async () => {
    const path = await pickPath({ mode: 'save', title: 'Export', suggested: inWorkspace(name.replaceAll('/', '-')) });
    if (!path) return;
    await write(path);
    announce(`Saved ${path}`);
  });
}
