// The candidate's flame graph, coloured by how each call's share differs from the baseline's.
import { useState } from 'preact/hooks';
import { host, theme } from '../app';
import { FlameGraph } from '../flame/flame-graph';
import { changeColor } from '../flame/paint';
import { formatShare, withSign } from '../format';
import type { Result } from '../shell/client';
import { compareScope, formatPoints, haveOneUnit, type Sides } from './sides';

type ChangedBar = Result<'session/compareFlameGraph'>['bars'][number];

export function DifferentialFlame(sides: Sides) {
  const { dark } = theme.value;
  const { formatWeight, open } = sides.candidate;
  const scope = compareScope(sides);
  const [totals, setTotals] = useState({ total: 0, baselineTotal: 0 });
  const shares = (bar: ChangedBar) =>
    [bar.baseline / totals.baselineTotal || 0, bar.total / totals.total || 0] as const;

  const colorOf = (bar: ChangedBar) => {
    const [before, after] = shares(bar);
    return changeColor((after - before) / Math.max(before, after), dark);
  };
  const describe = (bar: ChangedBar): [string, string][] => {
    const [before, after] = shares(bar);
    const points = formatPoints(after - before);
    return [
      ['Baseline', `${sides.baseline.formatWeight(bar.baseline)} (${formatShare(before, 1)})`],
      ['Candidate', `${formatWeight(bar.total)} (${formatShare(after, 1)})`],
      ['Change', haveOneUnit(sides) ? `${withSign(bar.total - bar.baseline, formatWeight)} (${points})` : points],
    ];
  };
  return (
    <FlameGraph<ChangedBar>
      load={async (request, signal) => {
        const graph = await host.request('session/compareFlameGraph', { ...scope, ...request }, signal);
        setTotals(graph);
        return graph;
      }}
      query={scope}
      colorOf={colorOf}
      describe={describe}
      legend={[
        ['Smaller share', changeColor(-1, dark)],
        ['The same', changeColor(0, dark)],
        ['Larger share', changeColor(1, dark)],
      ]}
      onOpen={open}
      startAt={(bar) => bar.user}
      empty={sides.candidate.noSamples}
    />
  );
}
