import { useEffect } from 'preact/hooks';
import { formatRange } from '../components/brush';
import { Chip } from '../components/controls';
import { formatDuration } from '../format';
import { useReport } from './report';

/** The selected time range, if there is one. A click clears it, and so does an Escape that nothing else takes. */
export function RangeChip() {
  const report = useReport();
  const { selection } = report;
  useEffect(() => {
    const onKeyDown = (event: KeyboardEvent) => {
      if (event.key === 'Escape' && !event.defaultPrevented && report.selection) report.select(undefined);
    };
    addEventListener('keydown', onKeyDown);
    return () => removeEventListener('keydown', onKeyDown);
  }, [report]);
  return selection ? (
    <Chip title="Clear the range (Escape)" onRemove={() => report.select(undefined)}>
      {formatRange(selection)} ({formatDuration(selection.endMs - selection.startMs)})
    </Chip>
  ) : null;
}
