// The small controls that toolbars are made of.
import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { Icon, type IconName } from './icon';

interface ButtonProps {
  onClick: () => void;
  icon?: IconName;
  kind?: 'primary' | 'quiet' | 'danger';
  /** The tooltip, and the name of a button with no text. */
  title?: string;
  disabled?: boolean;
  children?: ComponentChildren;
}

export function Button({ icon, kind, children, ...rest }: ButtonProps) {
  return (
    <button type="button" class={`button ${kind ?? ''}`} aria-label={children ? undefined : rest.title} {...rest}>
      {icon && <Icon name={icon} />}
      {children}
    </button>
  );
}

interface FieldProps<T> {
  label: string;
  value: T;
  onChange: (value: T) => void;
}

export function Checkbox({
  label,
  value,
  onChange,
  ...rest
}: FieldProps<boolean> & { disabled?: boolean; title?: string }) {
  return (
    <label class="checkbox" title={rest.title}>
      <input type="checkbox" checked={value} disabled={rest.disabled} onChange={() => onChange(!value)} />
      <span>{label}</span>
    </label>
  );
}

export type Choices<T> = readonly (readonly [value: T, title: string])[];

export function Select<T extends string>({ label, value, onChange, choices }: FieldProps<T> & { choices: Choices<T> }) {
  return (
    <select
      aria-label={label}
      title={label}
      value={value}
      onChange={(event) => onChange(event.currentTarget.value as T)}
    >
      {choices.map(([choice, title]) => (
        <option key={choice} value={choice}>
          {title}
        </option>
      ))}
    </select>
  );
}

export function Field({
  label,
  value,
  onChange,
  ...rest
}: FieldProps<string> & { placeholder?: string; type?: string }) {
  return (
    <label class="field">
      <span>{label}</span>
      <input value={value} spellcheck={false} onInput={(event) => onChange(event.currentTarget.value)} {...rest} />
    </label>
  );
}

/** The Down key goes on to the list that the box searches. */
export function SearchBox({ label, value, onChange }: FieldProps<string>) {
  const onKeyDown = (event: KeyboardEvent) => {
    if (event.key === 'ArrowDown')
      (event.target as Element).closest('.pane')?.querySelector<HTMLElement>('.grid')?.focus();
    else if (event.key === 'Escape' && value) onChange('');
    else return;
    event.preventDefault();
  };
  return (
    <label class="search">
      <Icon name="search" />
      <input
        type="search"
        aria-label={label}
        placeholder={label}
        value={value}
        spellcheck={false}
        onInput={(event) => onChange(event.currentTarget.value)}
        onKeyDown={onKeyDown}
      />
    </label>
  );
}

/** A filter in force; a click removes it. */
export function Chip({
  title,
  onRemove,
  children,
}: {
  title: string;
  onRemove: () => void;
  children: ComponentChildren;
}) {
  return (
    <button class="chip" title={title} onClick={onRemove}>
      <span>{children}</span>
      <Icon name="close" />
    </button>
  );
}

/** A button that drops a panel down. Its children are given the function that closes it. */
export function Popup(props: { label: string; icon?: IconName; children: (close: () => void) => ComponentChildren }) {
  const [side, setSide] = useState<'left' | 'right'>();
  const button = useRef<HTMLButtonElement>(null);
  const close = () => {
    button.current?.focus();
    setSide(undefined);
  };
  const open = () => setSide((button.current?.getBoundingClientRect().left ?? 0) < innerWidth / 2 ? 'left' : 'right');
  const onKeyDown = (event: KeyboardEvent) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const items = [...(event.currentTarget as Element).querySelectorAll<HTMLElement>('button:enabled, input:enabled')];
    if (side && event.key === 'Escape') close();
    else if (side && step) items.at((items.indexOf(event.target as HTMLElement) + step) % items.length)?.focus();
    else return;
    event.preventDefault();
  };
  const onFocusOut = (event: FocusEvent) => {
    if (!(event.currentTarget as Node).contains(event.relatedTarget as Node | null)) setSide(undefined);
  };
  return (
    <div class="popup" onKeyDown={onKeyDown} onFocusOut={onFocusOut}>
      <button ref={button} class="button" aria-haspopup="true" aria-expanded={!!side} onClick={side ? close : open}>
        {props.icon && <Icon name={props.icon} />}
        {props.label}
        <Icon name="down" />
      </button>
      {side && (
        <div class={`panel ${side}`} tabIndex={-1}>
          {props.children(close)}
        </div>
      )}
    </div>
  );
}

export function Menu<T>(props: { label: string; icon?: IconName; choices: Choices<T>; onChoose: (value: T) => void }) {
  const item = (close: () => void, value: T, title: string) => {
    const choose = () => {
      close();
      props.onChoose(value);
    };
    return (
      <Button key={title} kind="quiet" onClick={choose}>
        {title}
      </Button>
    );
  };
  return (
    <Popup label={props.label} icon={props.icon}>
      {(close) => props.choices.map(([value, title]) => item(close, value, title))}
    </Popup>
  );
}

export function Tabs<T extends string>({ label, value, onChange, choices }: FieldProps<T> & { choices: Choices<T> }) {
  const onKeyDown = (event: KeyboardEvent) => {
    const current = choices.findIndex(([choice]) => choice === value);
    const index = { ArrowLeft: current - 1, ArrowRight: (current + 1) % choices.length, Home: 0, End: -1 }[event.key];
    const choice = index === undefined ? undefined : choices.at(index);
    if (!choice) return;
    event.preventDefault();
    onChange(choice[0]);
    ((event.currentTarget as Element).children[choices.indexOf(choice)] as HTMLElement).focus();
  };
  return (
    <div class="tabs" role="tablist" aria-label={label} onKeyDown={onKeyDown}>
      {choices.map(([choice, title]) => (
        <button
          key={choice}
          role="tab"
          aria-selected={choice === value}
          tabIndex={choice === value ? 0 : -1}
          onClick={() => onChange(choice)}
        >
          {title}
        </button>
      ))}
    </div>
  );
}
