// The columns of the list of sessions.
import type { Column, Sort } from '../components/grid';
import { type Tag, tagsOf, tagText } from '../components/tags';
import { formatDate, formatDuration, formatValue } from '../format';
import { sessionName } from '../sessions';
import type { Result } from '../shell/client';

export type Saved = Result<'session/list'>['sessions'][number];
type SessionColumn = Column<Saved> & { order?: (session: Saved) => number };

const startOf = (session: Saved) => Date.parse(session.startedAt ?? '') || 0;
const tagsText = (session: Saved) => tagsOf(session.tags).map(tagText).join(' ');

export function sessionColumns(sessions: Saved[], onTag: (tag: Tag) => void): SessionColumn[] {
  const keys = [...new Set(sessions.flatMap((session) => Object.keys(session.tags)))].sort();
  const tagButton = (tag: Tag) => (
    <button key={tag[0]} class="tag" tabIndex={-1} onClick={() => onTag(tag)}>
      {tagText(tag)}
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
    { id: 'startedAt', title: 'Started', width: 186, text: (row) => formatDate(row.startedAt ?? ''), order: startOf },
    {
      id: 'durationMs',
      title: 'Duration',
      width: 86,
      numeric: true,
      text: (row) => (row.durationMs ? formatDuration(row.durationMs) : ''),
      order: (row) => row.durationMs ?? 0,
    },
    { id: 'tools', title: 'Tools', minor: true, width: 80, grow: 1, text: (row) => row.tools.join(', ') },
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

export function sorted(sessions: Saved[], columns: SessionColumn[], sort: Sort): Saved[] {
  const { order, text = sessionName } = columns.find(({ id }) => id === sort.column) ?? {};
  const compare = (a: Saved, b: Saved) => (order ? order(a) - order(b) : text(a).localeCompare(text(b)));
  return [...sessions].sort((a, b) => (sort.descending ? compare(b, a) : compare(a, b)));
}
