import { useState } from 'preact/hooks';
import { formatCount, matches } from '../format';
import { Checkbox, type Choices, SearchBox } from './controls';

const FEWEST_SEARCHED = 12;
const MOST_SHOWN = 200;

interface Props {
  choices: Choices<string>;
  chosen: string[];
  onChange: (chosen: string[]) => void;
  /** The name of a first box, which is ticked when no other is. */
  none?: string;
}

/** Any number of boxes to tick. */
export function Checklist({ choices, chosen, onChange, none }: Props) {
  const [search, setSearch] = useState('');
  const found = choices.filter(([, title]) => matches(search, title));
  return (
    <div class="checklist">
      {(search !== '' || choices.length >= FEWEST_SEARCHED) && (
        <SearchBox label="Search" value={search} onChange={setSearch} />
      )}
      {none && <Checkbox label={none} value={chosen.length === 0} onChange={() => onChange([])} />}
      {found.slice(0, MOST_SHOWN).map(([value, title]) => (
        <Checkbox
          key={value}
          label={title}
          title={title}
          value={chosen.includes(value)}
          onChange={(on) => onChange(on ? [...chosen, value] : chosen.filter((other) => other !== value))}
        />
      ))}
      {found.length > MOST_SHOWN && <p class="muted">Search to see {formatCount(found.length - MOST_SHOWN)} more.</p>}
    </div>
  );
}
