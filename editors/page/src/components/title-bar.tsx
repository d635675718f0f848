import type { ComponentChildren } from 'preact';
import { useEffect } from 'preact/hooks';
import { navigate } from '../app';
import { Button } from './controls';

/** The top of every screen but the first, with the way back to that. */
export function TitleBar({ title, children }: { title: string; children?: ComponentChildren }) {
  useEffect(() => {
    document.title = `${title} – diaghost`;
    return () => void (document.title = 'diaghost');
  }, [title]);
  return (
    <header class="toolbar titlebar">
      <Button kind="quiet" icon="back" onClick={() => navigate({ view: 'start' })}>
        Sessions
      </Button>
      <h1 title={title}>{title}</h1>
      {children}
    </header>
  );
}
