// Choosing a time range and tags among the slices that many machines have pushed.
import { useState } from 'preact/hooks';
import { host } from '../app';
import { ask, Dialog } from '../components/dialog';
import { Status } from '../components/status';
import { type Tag, TagChips, TagList, tagsByKey } from '../components/tags';
import { useLoad } from '../hooks';
import { fleetParams } from '../sessions';
import type { Slices } from '../shell/editor-protocol';
import { boundsOf, type Period, PeriodFields, PeriodSelect } from './period';

/** Hosts are the most by far, and the least often wanted. */
const hostsLast = ([a]: Tag, [b]: Tag) => Number(a === 'host') - Number(b === 'host');

/** The next question tends to differ from the last in one tag. */
let last: { period: Period; tags: Tag[] } = { period: { hours: '1' }, tags: [] };

function FleetDialog({ answer }: { answer: (slices?: Slices) => void }) {
  const [period, setPeriod] = useState(last.period);
  const [tags, setTags] = useState(last.tags);
  const loaded = useLoad((signal) => host.request('fleet/tags', fleetParams(boundsOf(period)), signal), period);
  const choices = loaded.data?.tags.map(({ key, value }): Tag => [key, value]).sort(hostsLast) ?? [];
  const accept = () => {
    last = { period, tags };
    answer({ from: 'fleet', ...boundsOf(period), tags: tagsByKey(tags) });
  };
  return (
    <Dialog title="Open slices of the fleet as one session" action="Open" onAccept={accept} onCancel={() => answer()}>
      <div class="toolbar">
        <PeriodSelect value={period} onChange={setPeriod} />
        <TagChips noun="tag" chosen={tags} onChange={setTags} />
      </div>
      <PeriodFields value={period} onChange={setPeriod} />
      <div class="scroll">
        {choices.length > 0 ? (
          <TagList choices={choices} chosen={tags} onChange={setTags} />
        ) : (
          <Status of={loaded}>The fleet has no slices of that time.</Status>
        )}
      </div>
    </Dialog>
  );
}

export function askForFleetSlices(): Promise<Slices | undefined> {
  return ask((answer) => <FleetDialog answer={answer} />);
}
