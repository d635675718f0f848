import { useState } from 'preact/hooks';
import { attempt, host } from '../app';
import { SearchBox, Select } from '../components/controls';
import type { Column } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { PagedGrid, useWindow } from '../components/paged-grid';
import { formatShare, withSign } from '../format';
import { moduleColumn, nameColumn } from '../report/columns';
import type { Result } from '../shell/client';
import { compareScope, formatPoints, type Sides } from './sides';

type Change = Result<'session/compare'>['functions'][number];

const ORDERS = [
  ['share', 'By change of share'],
  ['time', 'By change of amount'],
] as const;

function columnsFor(format: (weight: number) => string): Column<Change>[] {
  const side = (title: string, read: (row: Change) => [weight: number, share: number]): Column<Change> => ({
    id: title,
    title,
    width: 132,
    numeric: true,
    text: (row) => `${format(read(row)[0])} (${formatShare(read(row)[1], 1)})`,
    render: (row) => (
      <div class="share" style={{ '--share': `${100 * read(row)[1]}%` }}>
        <span class="muted">{format(read(row)[0])}</span>
        <span>{formatShare(read(row)[1], 1)}</span>
      </div>
    ),
  });
  const change = (title: string, read: (row: Change) => number, text: (change: number) => string): Column<Change> => ({
    id: title,
    title,
    width: 118,
    numeric: true,
    text: (row) => text(read(row)),
    render: (row) => (
      <span class={!row.significant ? 'muted' : read(row) > 0 ? 'worse' : 'better'}>{text(read(row))}</span>
    ),
  });
  return [
    nameColumn(),
    side('Baseline self', (row) => [row.baselineSelf, row.baselineShare]),
    side('Candidate self', (row) => [row.candidateSelf, row.candidateShare]),
    change('Change of share', (row) => row.candidateShare - row.baselineShare, formatPoints),
    change(
      'Change',
      (row) => row.candidateSelf - row.baselineSelf,
      (weight) => withSign(weight, format),
    ),
    {
      id: 'significant',
      title: 'Share moved',
      width: 110,
      text: (row) => (row.significant ? 'Significantly' : 'Within noise'),
      render: (row) => (row.significant ? 'Significantly' : <span class="muted">Within noise</span>),
    },
    moduleColumn,
  ];
}

export function ChangedFunctions(sides: Sides) {
  const { candidate } = sides;
  const [search, setSearch] = useState('');
  const [sort, setSort] = useState<(typeof ORDERS)[number][0]>('share');
  const query = { ...compareScope(sides), search: search || undefined, sort };
  const window = useWindow(async (page, signal) => {
    const { functions, ...rest } = await host.request('session/compare', { ...query, ...page }, signal);
    return { ...rest, rows: functions };
  }, query);

  const open = ({ name, module }: Change) =>
    attempt(async () => {
      const { rows } = await host.request('profile/functions', { ...candidate.scope, search: name });
      const named = rows.filter((row) => row.name === name);
      candidate.open(named.find((row) => row.module === module) ?? named[0] ?? { name });
    });
  const { baselineTotal = 0, candidateTotal = 0 } = window.data ?? {};
  const growth =
    baselineTotal > 0 && ` (${withSign(candidateTotal - baselineTotal, (size) => formatShare(size, baselineTotal))})`;
  const tools = (
    <>
      <SearchBox label="Search functions" value={search} onChange={setSearch} />
      <Select label="Order" value={sort} choices={ORDERS} onChange={setSort} />
      <Spacer />
      <span class="muted total">
        Total {candidate.formatWeight(baselineTotal)} → {candidate.formatWeight(candidateTotal)}
        {growth}
      </span>
    </>
  );
  return (
    <Pane tools={tools}>
      <PagedGrid
        label="Changed functions"
        multiple
        window={window}
        columns={columnsFor(candidate.formatWeight)}
        keyOf={(row) => `${row.module} ${row.name}`}
        onOpen={open}
        empty="No function matches."
      />
    </Pane>
  );
}
