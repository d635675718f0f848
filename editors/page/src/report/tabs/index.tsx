// The report's tabs. A new one is one file and one row here; a table that no row claims gets a plain tab.
import type { FunctionComponent } from 'preact';
import { titleOf } from '../../format';
import { Memory, MEMORY_TABLES } from '../../memory/memory-tab';
import { DetailedTable } from '../details';
import type { Report } from '../report';
import { Activities } from './activities';
import { BottomUp, CallTree } from './call-tree';
import { Calls } from './calls';
import { Collections } from './collections';
import { Contention } from './contention';
import { Counters } from './counters';
import { Flame } from './flame';
import { Functions } from './functions';
import { HotFiles } from './hot-files';
import { Information } from './information';
import { Allocations, Events, Exceptions, Files, Tasks } from './tools';

interface Tab {
  id: string;
  title: string;
  View: FunctionComponent<{ table?: string }>;
  /** The tables that it shows. It appears when the session has one of them. */
  tables?: string[];
  /** Another reason to appear. */
  when?: (report: Report) => boolean;
  /** When the report opens on it, wherever it stands. */
  first?: (report: Report) => boolean;
}

const hasStacks = (report: Report) => report.metric !== undefined;
const uses = (tool: string) => (report: Report) => report.summary.value.tools.includes(tool);

function canSnapshot(report: Report): boolean {
  const { recording, info } = report.summary.value;
  return info.runtime === 'dotnet' && (recording || uses('memory')(report));
}

function isAboutTheHeap(report: Report): boolean {
  const { info, tools } = report.summary.value;
  return 'heapSnapshot' in info || tools.join() === 'memory';
}

const TABS: Tab[] = [
  { id: 'callTree', title: 'Call tree', View: CallTree, when: hasStacks },
  { id: 'flameGraph', title: 'Flame graph', View: Flame, when: hasStacks },
  { id: 'bottomUp', title: 'Bottom-up', View: BottomUp, when: hasStacks },
  { id: 'functions', title: 'Functions', View: Functions, when: hasStacks },
  { id: 'hotFiles', title: 'Hot files', View: HotFiles, when: hasStacks },
  { id: 'calls', title: 'Calls', View: Calls, tables: ['calls', 'callTypes', 'callModules', 'callStacks'] },
  { id: 'activities', title: 'Activities', View: Activities, tables: ['spans', 'spanRuns'] },
  { id: 'async', title: 'Async', View: Tasks, tables: ['tasks'] },
  { id: 'allocations', title: 'Allocations', View: Allocations, tables: ['allocations'] },
  { id: 'gc', title: 'GC', View: Collections, tables: ['gcs', 'gcHeaps', 'gcObjects', 'gcFreed'] },
  {
    id: 'memory',
    title: 'Memory',
    View: Memory,
    tables: MEMORY_TABLES,
    when: canSnapshot,
    first: isAboutTheHeap,
  },
  { id: 'contention', title: 'Contention', View: Contention, tables: ['lockWaits', 'locks', 'threadPool'] },
  { id: 'exceptions', title: 'Exceptions', View: Exceptions, tables: ['exceptions'] },
  { id: 'fileIo', title: 'File I/O', View: Files, tables: ['files'], when: uses('fileIo') },
  { id: 'counters', title: 'Counters', View: () => <Counters />, tables: ['counters', 'counterValues'] },
  { id: 'events', title: 'Events', View: Events, tables: ['events'] },
];

function PlainTable({ table = '' }: { table?: string }) {
  return <DetailedTable table={table} />;
}

export function tabsOf(report: Report): Tab[] {
  const claimed = new Set(TABS.flatMap((tab) => tab.tables ?? []));
  const others = report.summary.value.tables.filter((table) => !claimed.has(table));
  return [
    ...TABS.filter((tab) => tab.when?.(report) || tab.tables?.some((table) => report.hasTable(table))),
    ...others.map((table) => ({ id: `table:${table}`, title: titleOf(table), View: PlainTable, tables: [table] })),
    { id: 'information', title: 'Information', View: Information },
  ];
}
