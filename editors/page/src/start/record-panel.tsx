// Choosing what to record, and with which tools.
import { useState } from 'preact/hooks';
import type { Tool } from '../../../generated/protocol';
import { host, navigate, shell, surroundings } from '../app';
import { Button, Checkbox, Field, Tabs } from '../components/controls';
import { messageOf } from '../format';
import { quoteWord } from './command-line';
import { ProcessList, WorkspaceList } from './pick-lists';
import { type Form, form, needsPprof, startParams, TOOLS } from './recording-form';

type TextField = { [K in keyof Form]: string extends Form[K] ? K : never }[keyof Form];

const KINDS = [
  ['program', 'Program'],
  ['project', '.NET project'],
  ['process', 'Running process'],
] as const;

function change(changes: Partial<Form>): void {
  form.value = { ...form.value, ...changes };
}

function field(name: TextField, label: string, placeholder?: string) {
  return (
    <Field
      label={label}
      placeholder={placeholder}
      value={form.value[name]}
      onChange={(text) => change({ [name]: text })}
    />
  );
}

function Tools() {
  const { tools } = form.value;
  const toggle = (tool: Tool, on: boolean) =>
    change({ tools: on ? [...tools, tool] : tools.filter((other) => other !== tool) });
  return (
    <div class="tools" role="group" aria-label="Tools">
      {TOOLS.map(([tool, title, hint]) => (
        <Checkbox
          key={tool}
          label={title}
          title={hint}
          value={tools.includes(tool)}
          onChange={(on) => toggle(tool, on)}
        />
      ))}
    </div>
  );
}

function Options() {
  const { kind, tools, exactAllocations } = form.value;
  return (
    <details class="options">
      <summary>Options</summary>
      <div class="toolbar fields">
        {field('name', 'Session name')}
        {field('tags', 'Tags', 'key=value')}
      </div>
      <div class="toolbar fields">
        {field('seconds', 'Stop after (seconds)')}
        {field('frequency', 'Samples a second', '1000')}
      </div>
      {kind !== 'process' && (
        <div class="toolbar fields">
          {field('cwd', 'Working folder')}
          {kind === 'project' && field('launchProfile', 'Launch profile')}
        </div>
      )}
      {tools.includes('counters') && (
        <div class="toolbar fields">
          {field('counters', 'Counters to record', 'System.Runtime[cpu-usage], MyApp')}
          {field('counterSeconds', 'Counter interval (seconds)', '1')}
        </div>
      )}
      {tools.includes('calls') && (
        <div class="toolbar fields">
          {field('callsInclude', 'Trace calls to', 'Your code; or MyApp.*')}
          {field('callsExclude', 'Leave out')}
        </div>
      )}
      {needsPprof(tools) && (
        <div class="toolbar fields">{field('pprofUrl', 'For Go: the address of net/http/pprof', 'localhost:6060')}</div>
      )}
      {tools.includes('allocations') && (
        <div class="toolbar">
          <Checkbox
            label="Record every allocation (slower)"
            value={exactAllocations}
            onChange={(on) => change({ exactAllocations: on })}
          />
        </div>
      )}
    </details>
  );
}

export function RecordPanel() {
  const { kind, inTerminal } = form.value;
  const [pid, setPid] = useState<number>();
  const [state, setState] = useState<{ starting?: boolean; error?: string }>({});
  const allowed = kind === 'process' || surroundings.value?.trusted;

  const record = async () => {
    const params = startParams(form.value, pid);
    const launch = inTerminal && kind !== 'process' ? shell.startInTerminal : undefined;
    const { session, path } = await (launch ? launch(params) : host.request('session/start', params));
    navigate({ view: 'report', session, path });
  };
  const start = () => {
    if (state.starting || !allowed) return;
    setState({ starting: true });
    record().catch((error: unknown) => setState({ error: messageOf(error) }));
  };
  const onKeyDown = (event: KeyboardEvent) =>
    event.key === 'Enter' && (event.target as Element).matches('.field input') && start();

  return (
    <section class="record" aria-label="New recording" onKeyDown={onKeyDown}>
      <h2>Record</h2>
      <Tabs label="Target" value={kind} choices={KINDS} onChange={(kind) => change({ kind })} />
      {kind === 'process' && <ProcessList onSelect={(process) => setPid(process.pid)} onOpen={start} />}
      {kind === 'program' && (
        <>
          <WorkspaceList kind={kind} onSelect={(path) => change({ command: quoteWord(`./${path}`) })} onOpen={start} />
          <div class="toolbar fields">{field('command', 'Command', './app --flag, python main.py, …')}</div>
        </>
      )}
      {kind === 'project' && (
        <>
          <WorkspaceList kind={kind} onSelect={(project) => change({ project })} onOpen={start} />
          <div class="toolbar fields">
            {field('project', 'Project')}
            {field('projectArgs', 'Arguments')}
          </div>
        </>
      )}
      <Tools />
      <Options />
      <footer>
        {!allowed && (
          <div class="banner">Trust this workspace to launch its programs. You can still attach to a process.</div>
        )}
        {state.error && (
          <div class="banner failed" role="alert">
            {state.error}
          </div>
        )}
        <div class="toolbar actions">
          <Button kind="primary" icon="record" disabled={!allowed || state.starting} onClick={start}>
            {!state.starting ? 'Start recording' : kind === 'project' ? 'Building…' : 'Starting…'}
          </Button>
          {kind === 'process' && (
            <Button icon="pulse" disabled={pid === undefined} onClick={() => navigate({ view: 'live', pid })}>
              Watch live
            </Button>
          )}
          {kind !== 'process' && shell.startInTerminal && (
            <Checkbox label="Run in a terminal" value={inTerminal} onChange={(on) => change({ inTerminal: on })} />
          )}
        </div>
      </footer>
    </section>
  );
}
