// What the user has chosen to record, and the request that it stands for.
import type { Target, Tool } from '../../../generated/protocol';
import { stored } from '../app';
import { inWorkspace } from '../components/path-picker';
import type { Params } from '../shell/client';
import { parseCommand, splitCommand } from './command-line';

export const TOOLS: [Tool, title: string, hint: string][] = [
  ['cpu', 'CPU', 'Where the processor’s time goes'],
  ['wall', 'Wall time', 'Where time goes, waiting included'],
  ['allocations', 'Allocations', 'What is allocated, and by whom'],
  ['memory', 'Heap snapshots', 'What is alive, and what keeps it so (.NET)'],
  ['gc', 'GC', 'Every garbage collection'],
  ['contention', 'Contention', 'Who waits for which lock'],
  ['exceptions', 'Exceptions', 'Every throw, caught or not'],
  ['async', 'Async', 'Tasks and async methods (.NET)'],
  ['activities', 'Activities', 'HTTP requests, database commands and spans'],
  ['fileIo', 'File I/O', 'Bytes and time for each file and socket'],
  ['counters', 'Counters', 'CPU, memory and the program’s own meters'],
  ['calls', 'Calls', 'Every call, counted and timed; slows the program'],
];

const BLANK = {
  kind: 'program' as 'program' | 'project' | 'process',
  tools: ['cpu'] as Tool[],
  command: '',
  project: '',
  projectArgs: '',
  launchProfile: '',
  cwd: '',
  inTerminal: false,
  name: '',
  tags: '',
  seconds: '',
  frequency: '',
  counters: '',
  counterSeconds: '',
  callsInclude: '',
  callsExclude: '',
  exactAllocations: false,
  pprofUrl: '',
};

export type Form = typeof BLANK;

export const form = stored<Form>('recording', BLANK);

/** Go programs give these tools' data only through net/http/pprof. */
export function needsPprof(tools: Tool[]): boolean {
  return tools.some((tool) => ['allocations', 'memory', 'contention'].includes(tool));
}

function positive(text: string, what: string, factor = 1): number | undefined {
  if (text.trim() === '') return undefined;
  if (!(Number(text) > 0)) throw new Error(`The ${what} must be a number above 0.`);
  return Math.ceil(Number(text) * factor);
}

function targetOf({ kind, command, project, projectArgs, launchProfile, cwd: folder }: Form, pid?: number): Target {
  const cwd = folder ? inWorkspace(folder) : undefined;
  if (kind === 'process') {
    if (pid === undefined) throw new Error('Choose a process from the list first.');
    return { attach: { pid } };
  }
  if (kind === 'project') {
    if (!project) throw new Error('Choose a project first.');
    return {
      project: {
        path: inWorkspace(project),
        args: splitCommand(projectArgs),
        launchProfile: launchProfile || undefined,
        cwd,
      },
    };
  }
  const { program, args, env } = parseCommand(command);
  if (!program) throw new Error('Choose a program, or type a command, first.');
  return { launch: { program: program.includes('/') ? inWorkspace(program) : program, args, env, cwd } };
}

function parseTags(text: string): Record<string, string> {
  const pair = (word: string): [string, string] => {
    const [key, ...value] = word.split('=');
    if (!key || value.length === 0) throw new Error(`Write the tag “${word}” as key=value.`);
    return [key, value.join('=')];
  };
  return Object.fromEntries(splitCommand(text).map(pair));
}

export function startParams(chosen: Form, pid?: number): Params<'session/start'> {
  const { tools } = chosen;
  if (tools.length === 0) throw new Error('Choose at least one tool.');
  const patterns = (text: string) => (text.trim() ? splitCommand(text) : undefined);
  return {
    target: targetOf(chosen, pid),
    tools,
    name: chosen.name || undefined,
    tags: parseTags(chosen.tags),
    durationMs: positive(chosen.seconds, 'time limit', 1000),
    frequencyHz: positive(chosen.frequency, 'sampling rate'),
    options: {
      pprofUrl: (needsPprof(tools) && chosen.pprofUrl) || undefined,
      ...(tools.includes('counters') && {
        counters: chosen.counters || undefined,
        counterIntervalMs: positive(chosen.counterSeconds, 'counter interval', 1000),
      }),
      ...(tools.includes('calls') && {
        callsInclude: patterns(chosen.callsInclude),
        callsExclude: patterns(chosen.callsExclude),
      }),
      ...(tools.includes('allocations') && chosen.exactAllocations && { exactAllocations: true }),
    },
  };
}
