// The stretch of time that sessions or slices are chosen from.
import { Field, Select } from '../components/controls';

const HOUR_MS = 3.6e6;
const HOURS = [
  ['any', 'Any time'],
  ['1', 'Last hour'],
  ['24', 'Last day'],
  ['168', 'Last week'],
  ['between', 'Between…'],
] as const;

export interface Period {
  hours: (typeof HOURS)[number][0];
  since?: string;
  until?: string;
}

interface Props {
  value: Period;
  onChange: (period: Period) => void;
}

/** As the host takes it. */
export function boundsOf({ hours, since = '', until = '' }: Period): { since?: string; until?: string } {
  const iso = (ms: number) => (isNaN(ms) ? undefined : new Date(ms).toISOString());
  if (hours === 'between') return { since: iso(Date.parse(since)), until: iso(Date.parse(until)) };
  return hours === 'any' ? {} : { since: iso(Date.now() - Number(hours) * HOUR_MS) };
}

export function PeriodSelect({ value, onChange }: Props) {
  return (
    <Select
      label="Time range"
      value={value.hours}
      choices={HOURS}
      onChange={(hours) => onChange({ ...value, hours })}
    />
  );
}

export function PeriodFields({ value, onChange }: Props) {
  const field = (label: string, end: 'since' | 'until') => (
    <Field
      label={label}
      type="datetime-local"
      value={value[end] ?? ''}
      onChange={(text) => onChange({ ...value, [end]: text })}
    />
  );
  return value.hours === 'between' ? (
    <div class="toolbar fields">
      {field('From', 'since')}
      {field('To', 'until')}
    </div>
  ) : null;
}
