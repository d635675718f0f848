import type { Summary } from '../../../generated/protocol';

/** Whatever was lost, cut or unresolved. */
export function Losses({ diagnostics: [first, ...others] }: Pick<Summary, 'diagnostics'>) {
  if (!first) return null;
  return (
    <details class="banner" role="note">
      <summary>
        {others.length > 0 && <b>{others.length + 1} caveats. </b>}
        {first.message}
      </summary>
      {others.map(({ message }, index) => (
        <p key={index}>{message}</p>
      ))}
    </details>
  );
}
