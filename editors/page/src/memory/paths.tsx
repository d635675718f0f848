import type { HeapTreeRow } from '../../../generated/protocol';
import type { Column } from '../components/grid';
import { Pane } from '../components/layout';
import { Status } from '../components/status';
import { Tree } from '../components/tree';
import { Button } from '../components/controls';
import { plural } from '../format';
import { useQuery } from '../hooks';
import { useState } from 'preact/hooks';
import { formatBytes, type HeapProps, NodeName, numberColumn } from './heap';

const STEP = 50;

export const holderColumn = (title: string): Column<HeapTreeRow> => ({
  id: 'name',
  title,
  width: 240,
  narrowWidth: 120,
  grow: 1,
  text: (row) => row.name,
  render: (row) => <NodeName {...row} />,
});

/** Why a type's objects, or one object, are alive. Each row is held by the rows under it. */
export function Paths({ heap, version, of }: HeapProps & { of: { type: string } | { object: string } }) {
  const [limit, setLimit] = useState(STEP);
  const paths = useQuery('heap/pathsToRoots', { ...heap, ...of, limit }, version);
  const { rows, count = 0 } = paths.data ?? {};
  const columns = [holderColumn('Held by')];
  if ('type' in of)
    columns.push(
      numberColumn('Count', (row) => row.count),
      numberColumn('Size', (row) => row.bytes, formatBytes),
    );
  const more = count > limit && (
    <Button onClick={() => setLimit(limit + STEP)}>Show {plural(Math.min(STEP, count - limit), 'more path')}</Button>
  );
  return (
    <Pane title="Paths to roots" tools={more}>
      {rows && !paths.loading ? (
        <Tree
          label="Paths to roots"
          columns={columns}
          query={limit}
          revision={rows}
          load={() => Promise.resolve({ rows })}
        />
      ) : (
        <Status of={paths} />
      )}
    </Pane>
  );
}
