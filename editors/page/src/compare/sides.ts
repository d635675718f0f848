import { withSign } from '../format';
import type { Report } from '../report/report';

export interface Sides {
  baseline: Report;
  candidate: Report;
}

/** The params that every comparison starts with. */
export function compareScope({ baseline, candidate }: Sides) {
  return {
    baseline: baseline.session,
    candidate: candidate.session,
    baselineFilter: baseline.filter.value,
    candidateFilter: candidate.filter.value,
  };
}

/** Shares compare across units, such as samples and time, but amounts do not. */
export function haveOneUnit({ baseline, candidate }: Sides): boolean {
  return baseline.metric?.unit === candidate.metric?.unit;
}

/** A change of share, in percentage points. */
export function formatPoints(change: number): string {
  return withSign(Math.round(change * 1000) / 10, (size) => `${size.toFixed(1)} pts`);
}
