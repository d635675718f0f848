import { useState } from 'preact/hooks';
import { attempt, host } from '../app';

/** The user's notes on a session, saved when they leave the box. */
export function Notes({ path, notes, onSaved }: { path: string; notes: string; onSaved: (notes: string) => void }) {
  const [text, setText] = useState(notes);
  const save = (typed: string) =>
    attempt(() => host.request('session/update', { path, notes: typed }).then(() => onSaved(typed)));
  return (
    <textarea
      aria-label="Notes"
      placeholder="Notes on this session"
      rows={2}
      value={text}
      onInput={(event) => setText(event.currentTarget.value)}
      onChange={(event) => save(event.currentTarget.value)}
    />
  );
}
