import { useState } from 'preact/hooks';
import type { Diagnostic } from '../../../generated/protocol';
import { Button } from '../components/controls';
import { baseName } from '../format';

const isStripped = ({ code, subject }: Diagnostic) => code === 'stripped' && subject !== undefined;

/** A runtime brings a dozen stripped libraries, whose notes would bury those about losses. */
function caveatsOf(diagnostics: Diagnostic[]): string[] {
  const stripped = diagnostics.filter(isStripped).map(({ subject = '' }) => baseName(subject));
  const remedy = '`diaghost symbols fetch` may find the rest';
  const aboutStripped = `Only exported functions have names in ${stripped.join(', ')}; ${remedy}.`;
  const losses = diagnostics.filter((one) => !isStripped(one)).map(({ message }) => message);
  return stripped.length > 0 ? [...losses, aboutStripped] : losses;
}

/** Whatever was lost, cut or unresolved. Once dismissed, it comes back when there is more. */
export function Losses({ diagnostics }: { diagnostics: Diagnostic[] }) {
  const [dismissed, setDismissed] = useState(0);
  const caveats = caveatsOf(diagnostics);
  if (caveats.length <= dismissed) return null;
  return (
    <div class={`banner losses ${diagnostics.every(isStripped) ? 'muted' : ''}`} role="note">
      <details>
        <summary>
          {caveats.length > 1 && <b>{caveats.length} caveats. </b>}
          {caveats[0]}
        </summary>
        {caveats.slice(1).map((caveat, index) => (
          <p key={index}>{caveat}</p>
        ))}
      </details>
      <Button
        kind="quiet"
        icon="close"
        title="Hide the caveats; the Information tab keeps them"
        onClick={() => setDismissed(caveats.length)}
      />
    </div>
  );
}
