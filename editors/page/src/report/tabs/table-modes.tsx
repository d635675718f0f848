import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { Select } from '../../components/controls';
import { Empty } from '../../components/status';
import { DetailedTable } from '../details';
import { useReport } from '../report';
import type { TableProps } from '../table';

export type Mode = TableProps & { name: string };

/** Several ways to list a tool's data, with a control to choose one. Those whose table is missing are left out. */
export function TableModes({ modes, tools }: { modes: Mode[]; tools?: ComponentChildren }) {
  const report = useReport();
  const [chosen, setChosen] = useState('');
  const present = modes.filter((mode) => report.hasTable(mode.table));
  const mode = present.find(({ name }) => name === chosen) ?? present[0];
  if (!mode) return <Empty>This tool has recorded nothing.</Empty>;
  const { name, ...table } = mode;
  const choices = present.map((one) => [one.name, one.name] as const);
  const control = present.length > 1 && <Select label="Show" value={name} choices={choices} onChange={setChosen} />;
  return (
    <DetailedTable
      key={name}
      {...table}
      tools={
        <>
          {control}
          {tools}
        </>
      }
    />
  );
}
