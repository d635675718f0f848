// Each thread's state over time, and the waits for locks.
import { useLayoutEffect, useRef } from 'preact/hooks';
import { theme, themeColor } from '../../app';
import { formatRange } from '../../components/brush';
import { type Column, Grid } from '../../components/grid';
import { Legend, Pane, Split } from '../../components/layout';
import { Status } from '../../components/status';
import { formatShare, textOf } from '../../format';
import { useQuery } from '../../hooks';
import type { Result } from '../../shell/client';
import { SeriesChart, useMarks } from '../charts';
import { useReport } from '../report';
import { StacksButton } from './stacks-button';
import { type Mode, TableModes } from './table-modes';

type Lane = Result<'threads/states'>['threads'][number];

const BUCKETS = 400;
const LANE_HEIGHT = 16;
const STATES = { Running: '--series-2', 'Blocked on a lock': '--series-4', Waiting: '--faint' };

/** One pixel column a bucket, split by the share of each state; the browser stretches it. */
function LaneCanvas({ lane }: { lane: Lane }) {
  const canvas = useRef<HTMLCanvasElement>(null);
  useLayoutEffect(() => {
    const context = canvas.current?.getContext('2d');
    if (!context) return;
    const colors = Object.values(STATES).map(themeColor);
    context.clearRect(0, 0, BUCKETS, LANE_HEIGHT);
    lane.blocked.forEach((blocked, x) => {
      if (blocked === null) return;
      const running = lane.running?.[x] ?? 0;
      let y = LANE_HEIGHT;
      [running, blocked, Math.max(0, 1 - running - blocked)].forEach((share, state) => {
        y -= share * LANE_HEIGHT;
        context.fillStyle = colors[state] ?? '';
        context.fillRect(x, y, 1, share * LANE_HEIGHT);
      });
    });
  }, [lane, theme.value]);
  return <canvas ref={canvas} class="lane" width={BUCKETS} height={LANE_HEIGHT} />;
}

function shareOf(values: (number | null)[] = []): string {
  const seen = values.filter((value) => value !== null);
  return seen.length > 0
    ? formatShare(
        seen.reduce((sum, value) => sum + value),
        seen.length,
      )
    : '';
}

function Lanes() {
  const report = useReport();
  const loaded = useQuery('threads/states', { ...report.scope, buckets: BUCKETS }, report.revision);
  const lanes = loaded.data?.threads ?? [];
  const columns: Column<Lane>[] = [
    { id: 'name', title: 'Thread', width: 220, text: (lane) => report.threadName(lane.id) },
    { id: 'running', title: 'Running', width: 76, numeric: true, text: (lane) => shareOf(lane.running) },
    { id: 'blocked', title: 'Blocked', width: 76, numeric: true, text: (lane) => shareOf(lane.blocked) },
    {
      id: 'lane',
      title: formatRange(report.axis),
      width: 200,
      grow: 1,
      text: () => '',
      render: (lane) => <LaneCanvas lane={lane} />,
    },
  ];
  const legend = <Legend keys={Object.entries(STATES).map(([state, color]) => [state, `var(${color})`])} />;
  return (
    <Pane title="Thread states" tools={legend}>
      <Grid<Lane>
        label="Thread states"
        columns={columns}
        count={lanes.length}
        rowAt={(index) => lanes[index]}
        keyOf={(lane) => lane.id}
        onOpen={(lane) => report.showStacks({ threads: [lane.id] })}
      >
        <Status of={loaded}>No thread was seen in this range.</Status>
      </Grid>
    </Pane>
  );
}

const MODES: Mode[] = [
  { name: 'Locks', table: 'locks' },
  { name: 'Lock waits', table: 'lockWaits' },
  {
    name: 'Waits by lock and holder',
    table: 'lockWaits',
    params: { groupBy: ['lock', 'owner'] },
    show: ['lock', 'owner', 'count', 'durationMs', 'function'],
  },
  { name: 'Thread pool', table: 'threadPool', rowClass: (row) => (row.starvation ? 'worse' : undefined) },
];

export function Contention() {
  const starved = useMarks({
    table: 'threadPool',
    where: { starvation: 1 },
    color: '--series-4',
    titleOf: (row) => `Starvation: ${textOf(row.threads)} threads`,
  });
  return (
    <>
      <SeriesChart title="Thread pool" lines={{ 'threadPool/workers': 'Workers' }} marks={starved} height={70} />
      <Split direction="column" share={0.4}>
        <Lanes />
        <TableModes
          modes={MODES}
          tools={
            <>
              <StacksButton metric="lockWait" />
              <StacksButton metric="lockHeld" />
            </>
          }
        />
      </Split>
    </>
  );
}
