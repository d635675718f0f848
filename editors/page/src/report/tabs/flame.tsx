import { useState } from 'preact/hooks';
import { host, theme } from '../../app';
import { FlameGraph } from '../../flame/flame-graph';
import { codeColor } from '../../flame/paint';
import { baseName, formatShare } from '../../format';
import type { Result } from '../../shell/client';
import { placeText } from '../columns';
import { useReport } from '../report';

export function Flame() {
  const report = useReport();
  const { scope } = report;
  const { dark } = theme.value;
  const [total, setTotal] = useState(0);
  const amount = (weight: number) => `${report.formatWeight(weight)} (${formatShare(weight, total)})`;
  return (
    <FlameGraph<Result<'profile/flameGraph'>['bars'][number]>
      load={async (request, signal) => {
        const graph = await host.request('profile/flameGraph', { ...scope, ...request }, signal);
        setTotal(graph.total);
        return graph;
      }}
      query={scope}
      revision={report.revision}
      colorOf={(bar) => codeColor(bar.name, bar.user, dark)}
      describe={(bar) => [
        ['Total', amount(bar.total)],
        ['Self', amount(bar.self)],
        ['Module', baseName(bar.module ?? '')],
        ['Source', placeText(bar)],
      ]}
      legend={[
        ['Your code', codeColor('', true, dark)],
        ['Other code', codeColor('', false, dark)],
      ]}
      onOpen={report.open}
      startAt={(bar) => bar.user}
      empty={report.noSamples}
    />
  );
}
