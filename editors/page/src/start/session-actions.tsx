// What can be done with the selected sessions.
import { announce, attempt, host, navigate } from '../app';
import { Button } from '../components/controls';
import { confirm } from '../components/dialog';
import { plural } from '../format';
import { ExportMenu, type Scope } from '../report/export-menu';
import { Notes } from '../report/notes';
import { closeSession, openSession, sessionName } from '../sessions';
import type { Saved } from './session-list';

export function SessionActions({ selected, onChanged }: { selected: Saved[]; onChanged: () => void }) {
  const [first, second] = [...selected].sort((a, b) => (a.startedAt ?? '').localeCompare(b.startedAt ?? ''));
  if (!first)
    return (
      <div class="statusbar muted">
        Double click a session to open it. Select two, with Ctrl or Shift, to compare them.
      </div>
    );
  const remove = async () => {
    const what = second ? plural(selected.length, 'session') : sessionName(first);
    if (!(await confirm(`Delete ${what}?`, 'Delete', 'This cannot be undone.'))) return;
    for (const { path } of selected) await host.request('session/delete', { path });
    announce(`Deleted ${what}`);
  };
  const compare = () => second && navigate({ view: 'compare', baseline: first.path, candidate: second.path });
  const withScope = async (write: (scope: Scope) => Promise<unknown>) => {
    const { session } = await openSession(first.path);
    await write({ session }).finally(() => closeSession(session));
  };
  return (
    <div class="toolbar actions upward">
      <Button
        kind={second ? undefined : 'primary'}
        disabled={!!second}
        onClick={() => navigate({ view: 'report', path: first.path })}
      >
        Open
      </Button>
      <Button
        kind={second && 'primary'}
        icon="compare"
        title="Select two sessions; the older is the baseline"
        disabled={selected.length !== 2}
        onClick={compare}
      >
        Compare
      </Button>
      {!second && <ExportMenu name={sessionName(first)} withScope={withScope} />}
      <Button kind="danger" onClick={() => attempt(() => remove().finally(onChanged))}>
        Delete
      </Button>
      {!second && first.state !== 'recording' && (
        <Notes key={first.path} path={first.path} notes={first.notes} onSaved={onChanged} />
      )}
    </div>
  );
}
