import { useState } from 'preact/hooks';
import type { Summary } from '../../../generated/protocol';
import { Button } from '../components/controls';

/** Whatever was lost, cut or unresolved. Once dismissed, it comes back when there is more. */
export function Losses({ diagnostics: [first, ...others] }: Pick<Summary, 'diagnostics'>) {
  const [dismissed, setDismissed] = useState(0);
  const count = others.length + 1;
  if (!first || count <= dismissed) return null;
  return (
    <div class="banner losses" role="note">
      <details>
        <summary>
          {count > 1 && <b>{count} caveats. </b>}
          {first.message}
        </summary>
        {others.map(({ message }, index) => (
          <p key={index}>{message}</p>
        ))}
      </details>
      <Button
        kind="quiet"
        icon="close"
        title="Hide the caveats; the Information tab keeps them"
        onClick={() => setDismissed(count)}
      />
    </div>
  );
}
