// Choosing among pairs of a key and a value: the tags of sessions, and the labels of samples.
import { Checklist } from './checklist';
import { Chip, Popup } from './controls';

export type Tag = [key: string, value: string];

interface Props {
  choices: Tag[];
  chosen: Tag[];
  onChange: (chosen: Tag[]) => void;
}

export const tagText = (tag: Tag): string => tag.join('=');
const idOf = (tag: Tag) => JSON.stringify(tag);

export function tagsOf(byKey: Record<string, string | string[]>): Tag[] {
  return Object.entries(byKey).flatMap(([key, values]) => [values].flat().map((value): Tag => [key, value]));
}

/** As the host takes them: for each key, any of its values. */
export function tagsByKey(tags: Tag[]): Record<string, string[]> {
  const byKey = new Map<string, string[]>();
  for (const [key, value] of tags) byKey.set(key, [...(byKey.get(key) ?? []), value]);
  return Object.fromEntries(byKey);
}

export function TagList({ choices, chosen, onChange }: Props) {
  return (
    <Checklist
      choices={[...new Map(choices.map((tag) => [idOf(tag), tagText(tag)]))]}
      chosen={chosen.map(idOf)}
      onChange={(ids) => onChange(ids.map((id) => JSON.parse(id) as Tag))}
    />
  );
}

export function TagChips({ noun, chosen, onChange }: Omit<Props, 'choices'> & { noun: string }) {
  const chip = (tag: Tag) => (
    <Chip key={idOf(tag)} title={`Remove this ${noun}`} onRemove={() => onChange(chosen.filter((one) => one !== tag))}>
      {tagText(tag)}
    </Chip>
  );
  return <>{chosen.map(chip)}</>;
}

export function TagFilter({ label, noun, ...list }: Props & { label: string; noun: string }) {
  return (
    <>
      {list.choices.length > 0 && <Popup label={label}>{() => <TagList {...list} />}</Popup>}
      <TagChips noun={noun} {...list} />
    </>
  );
}
