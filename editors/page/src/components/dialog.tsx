// Questions that the user must answer before going on.
import { signal } from '@preact/signals';
import type { ComponentChildren } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { Button } from './controls';
import { Spacer } from './layout';

export const openDialog = signal<ComponentChildren>();

/** Shows what `render` makes until it answers. */
export function ask<T>(render: (answer: (value: T) => void) => ComponentChildren): Promise<T> {
  return new Promise((resolve) => {
    openDialog.value = render((value) => {
      openDialog.value = undefined;
      resolve(value);
    });
  });
}

interface Props {
  title: string;
  action: string;
  onAccept: () => void;
  onCancel: () => void;
  children: ComponentChildren;
}

export function Dialog({ title, action, onAccept, onCancel, children }: Props) {
  const element = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = element.current;
    dialog?.showModal();
    // Closing it, unlike removing it, gives the focus back.
    return () => dialog?.close();
  }, []);
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === 'Escape') onCancel();
    else if (event.key === 'Enter' && event.target instanceof HTMLInputElement) onAccept();
    else return;
    event.preventDefault();
  };
  return (
    <dialog ref={element} aria-label={title} onKeyDown={onKeyDown}>
      <div class="toolbar">
        <h3>{title}</h3>
      </div>
      {children}
      <div class="toolbar">
        <Spacer />
        <Button onClick={onCancel}>Cancel</Button>
        <Button kind="primary" onClick={onAccept}>
          {action}
        </Button>
      </div>
    </dialog>
  );
}

export function confirm(title: string, action: string, text: string): Promise<boolean> {
  return ask((answer) => (
    <Dialog title={title} action={action} onAccept={() => answer(true)} onCancel={() => answer(false)}>
      <p>{text}</p>
    </Dialog>
  ));
}
