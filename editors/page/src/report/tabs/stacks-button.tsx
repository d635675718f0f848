import type { ComponentChildren } from 'preact';
import type { Filter } from '../../../../generated/protocol';
import { Button } from '../../components/controls';
import { metricTitle, useReport } from '../report';

/** Leads from a tool's table to the stacks behind it. */
export function StacksButton({
  metric,
  filter,
  children,
}: {
  metric: string;
  filter?: Filter;
  children?: ComponentChildren;
}) {
  const report = useReport();
  return report.hasMetric(metric) ? (
    <Button icon="flame" onClick={() => report.showStacks({ ...filter, metric })}>
      {children ?? `${metricTitle(metric)} by stack`}
    </Button>
  ) : null;
}
