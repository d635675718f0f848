import { useState } from 'preact/hooks';
import { host } from '../app';
import { SearchBox, Select } from '../components/controls';
import type { Column } from '../components/grid';
import { Pane, Spacer } from '../components/layout';
import { PagedGrid, useWindow } from '../components/paged-grid';
import { formatShare, withSign } from '../format';
import { moduleColumn, nameColumn, weightColumn } from '../report/columns';
import type { Result } from '../shell/client';
import { compareScope, formatPoints, haveOneUnit, type Sides } from './sides';

type Change = Result<'session/compare'>['functions'][number];

const ORDERS = [
  ['share', 'By change of share'],
  ['time', 'By change of amount'],
] as const;

function columnsFor(sides: Sides, baselineTotal: number, candidateTotal: number): Column<Change>[] {
  const { baseline, candidate } = sides;
  const change = (title: string, read: (row: Change) => number, text: (change: number) => string): Column<Change> => ({
    id: title,
    title,
    width: 118,
    narrowWidth: 90,
    numeric: true,
    text: (row) => text(read(row)),
    render: (row) => (
      <span class={!row.significant ? 'muted' : read(row) > 0 ? 'worse' : 'better'}>{text(read(row))}</span>
    ),
  });
  const ofAmount = change(
    'Change',
    (row) => row.candidateSelf - row.baselineSelf,
    (weight) => withSign(weight, candidate.formatWeight),
  );
  return [
    nameColumn(),
    weightColumn<Change>('baseline', 'Baseline self', (row) => row.baselineSelf, baselineTotal, baseline.formatWeight),
    weightColumn<Change>(
      'candidate',
      'Candidate self',
      (row) => row.candidateSelf,
      candidateTotal,
      candidate.formatWeight,
    ),
    change('Change of share', (row) => row.candidateShare - row.baselineShare, formatPoints),
    ...(haveOneUnit(sides) ? [{ ...ofAmount, minor: true }] : []),
    {
      id: 'significant',
      title: 'Share moved',
      width: 110,
      minor: true,
      text: (row) => (row.significant ? 'Significantly' : 'Within noise'),
      render: (row) => (row.significant ? 'Significantly' : <span class="muted">Within noise</span>),
    },
    moduleColumn,
  ];
}

export function ChangedFunctions(sides: Sides) {
  const { baseline, candidate } = sides;
  const [search, setSearch] = useState('');
  const [sort, setSort] = useState<(typeof ORDERS)[number][0]>('share');
  const query = { ...compareScope(sides), search: search || undefined, sort: haveOneUnit(sides) ? sort : 'share' };
  const window = useWindow(async (page, signal) => {
    const { functions, ...rest } = await host.request('session/compare', { ...query, ...page }, signal);
    return { ...rest, rows: functions };
  }, query);

  const { baselineTotal = 0, candidateTotal = 0 } = window.data ?? {};
  const growth =
    haveOneUnit(sides) &&
    baselineTotal > 0 &&
    ` (${withSign(candidateTotal - baselineTotal, (size) => formatShare(size, baselineTotal))})`;
  const tools = (
    <>
      <SearchBox label="Search functions" value={search} onChange={setSearch} />
      {haveOneUnit(sides) && <Select label="Order" value={sort} choices={ORDERS} onChange={setSort} />}
      <Spacer />
      <span class="muted total">
        Total {baseline.formatWeight(baselineTotal)} → {candidate.formatWeight(candidateTotal)}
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
        columns={columnsFor(sides, baselineTotal, candidateTotal)}
        keyOf={(row) => row.function ?? `${row.module} ${row.name}`}
        search={`${sort} ${search}`}
        onOpen={(row) => candidate.open(row.function ? row : { name: `${row.name} in the candidate` })}
        empty="No function matches."
      />
    </Pane>
  );
}
