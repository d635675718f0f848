import type { Summary } from '../../../generated/protocol';

/** Whatever was lost, cut or unresolved. */
export function Losses({ diagnostics: [first, ...others] }: Pick<Summary, 'diagnostics'>) {
  if (!first) return null;
  if (others.length === 0)
    return (
      <div class="banner" role="note">
        {first.message}
      </div>
    );
  return (
    <details class="banner" role="note">
      <summary>
        {first.message} <b>And {others.length} more.</b>
      </summary>
      <ul>
        {[first, ...others].map(({ message }, index) => (
          <li key={index}>{message}</li>
        ))}
      </ul>
    </details>
  );
}
