// The columns of the list of sessions, and which sessions it shows.
import type { Column, Sort } from '../components/grid';
import { formatDate, formatDuration, formatValue, matches } from '../format';
import { sessionName } from '../report/report-screen';
import type { Result } from '../shell/client';

export type Saved = Result<'session/list'>['sessions'][number];
export type Tag = [key: string, value: string];
export type SessionColumn = Column<Saved> & { order?: (session: Saved) => number };

const HOUR_MS = 3.6e6;

/** In hours. */
export const PERIODS = [
  ['any', 'Any time'],
  ['1', 'Last hour'],
  ['24', 'Last day'],
  ['168', 'Last week'],
  ['between', 'Between…'],
] as const;

export interface Criteria {
  search: string;
  /** For each key, any of its values. */
  tags: Tag[];
  period: (typeof PERIODS)[number][0];
  since: string;
  until: string;
}

const startOf = (session: Saved) => Date.parse(session.startedAt ?? '') || 0;
const tagsText = (session: Saved) =>
  Object.entries(session.tags)
    .map((tag) => tag.join('='))
    .join(' ');

export function sessionColumns(sessions: Saved[], onTag: (tag: Tag) => void): SessionColumn[] {
  const keys = [...new Set(sessions.flatMap((session) => Object.keys(session.tags)))].sort();
  const tagButton = (tag: Tag) => (
    <button key={tag[0]} class="tag" tabIndex={-1} onClick={() => onTag(tag)}>
      {tag.join('=')}
    </button>
  );
  const columns: SessionColumn[] = [
    {
      id: 'name',
      title: 'Name',
      width: 120,
      grow: 2,
      text: sessionName,
      render: (row) => <span class={row.state === 'recording' ? 'recording' : ''}>{sessionName(row)}</span>,
    },
    { id: 'startedAt', title: 'Started', width: 170, text: (row) => formatDate(row.startedAt ?? ''), order: startOf },
    {
      id: 'durationMs',
      title: 'Duration',
      width: 86,
      numeric: true,
      text: (row) => (row.durationMs ? formatDuration(row.durationMs) : ''),
      order: (row) => row.durationMs ?? 0,
    },
    { id: 'tools', title: 'Tools', width: 80, grow: 1, text: (row) => row.tools.join(', ') },
    {
      id: 'tags',
      title: 'Tags',
      width: 100,
      grow: 2,
      text: tagsText,
      render: (row) => Object.entries(row.tags).map(tagButton),
    },
    { id: 'notes', title: 'Notes', width: 100, grow: 2, text: (row) => row.notes ?? '' },
    {
      id: 'size',
      title: 'Size',
      width: 80,
      numeric: true,
      text: (row) => formatValue(row.sizeBytes, 'bytes'),
      order: (row) => row.sizeBytes,
    },
    { id: 'state', title: 'State', width: 90, text: (row) => row.state },
    { id: 'path', title: 'Path', width: 120, grow: 3, text: (row) => row.path },
    ...keys.map((key) => ({
      id: `tag ${key}`,
      title: `Tag: ${key}`,
      width: 110,
      text: (row: Saved) => row.tags[key] ?? '',
    })),
  ];
  return columns.map((column) => ({ ...column, sortable: true }));
}

/** In milliseconds since 1970. */
export function timeRange({ period, since, until }: Criteria): { since: number; until: number } {
  if (period === 'between') return { since: Date.parse(since) || -Infinity, until: Date.parse(until) || Infinity };
  return { since: period === 'any' ? -Infinity : Date.now() - Number(period) * HOUR_MS, until: Infinity };
}

export function sift(sessions: Saved[], criteria: Criteria, columns: SessionColumn[], sort: Sort): Saved[] {
  const { since, until } = timeRange(criteria);
  const { search, tags } = criteria;
  const passes = (session: Saved) =>
    startOf(session) < until &&
    (session.state === 'recording' || startOf(session) + (session.durationMs ?? 0) >= since) &&
    tags.every(([key]) => tags.some(([other, value]) => other === key && session.tags[key] === value)) &&
    matches(search, sessionName(session), session.notes, tagsText(session), ...session.tools);
  const { order, text = sessionName } = columns.find(({ id }) => id === sort.column) ?? {};
  const compare = (a: Saved, b: Saved) => (order ? order(a) - order(b) : text(a).localeCompare(text(b)));
  return sessions.filter(passes).sort((a, b) => (sort.descending ? compare(b, a) : compare(a, b)));
}
