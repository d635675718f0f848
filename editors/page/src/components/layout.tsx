import type { ComponentChildren } from 'preact';
import { useRef, useState } from 'preact/hooks';
import { clamp } from '../format';
import { trackDrag, useSize } from '../hooks';

/** A view under its toolbar. */
export function Pane(props: {
  title?: string;
  tooltip?: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}) {
  return (
    <section class="pane">
      {(props.title ?? props.tools) && (
        <div class="toolbar">
          {props.title && <h3 title={props.tooltip ?? props.title}>{props.title}</h3>}
          {props.tools}
        </div>
      )}
      {props.children}
    </section>
  );
}

export function Spacer() {
  return <span class="spacer" />;
}

export function Legend({ keys }: { keys: (readonly [title: string, color: string])[] }) {
  const key = ([title, color]: readonly [string, string]) => (
    <span key={title} class="key" style={{ '--color': color }}>
      {title}
    </span>
  );
  return <>{keys.map(key)}</>;
}

/** With less width than this and height to spare, side by side becomes one above the other. */
const NARROW = 800;

interface SplitProps {
  direction: 'row' | 'column';
  /** The first child's share of the space, until the user moves the divider. */
  share?: number;
  /** Without a second child, the first has all the space and keeps its state. */
  children: [ComponentChildren, ComponentChildren];
}

export function Split({ direction: wanted, share: initial = 0.6, children: [first, second] }: SplitProps) {
  const element = useRef<HTMLDivElement>(null);
  const { width, height } = useSize(element);
  const direction = width < NARROW && height > width / 2 ? 'column' : wanted;
  const [share, setShare] = useState(initial);
  const resize = (to: number) => setShare(clamp(to, 0.1, 0.9));
  const follow = ({ clientX, clientY }: PointerEvent) => {
    const box = element.current?.getBoundingClientRect();
    if (box) resize(direction === 'row' ? (clientX - box.left) / box.width : (clientY - box.top) / box.height);
  };
  const nudge = (event: KeyboardEvent) =>
    resize(share + 0.05 * ({ ArrowLeft: -1, ArrowUp: -1, ArrowRight: 1, ArrowDown: 1 }[event.key] ?? 0));
  return (
    <div ref={element} class={`split ${direction}-wise`}>
      <div style={{ flex: second ? share : 1 }}>{first}</div>
      {second && (
        <>
          <span
            role="separator"
            tabIndex={0}
            aria-label="Resize"
            aria-valuenow={Math.round(share * 100)}
            onPointerDown={(press) => trackDrag(press, follow)}
            onKeyDown={nudge}
          />
          <div style={{ flex: 1 - share }}>{second}</div>
        </>
      )}
    </div>
  );
}

/** Names and their values; those with no value are left out. */
export function Facts({ facts }: { facts: (readonly [name: string, value: ComponentChildren])[] }) {
  return (
    <dl class="facts">
      {facts.map(
        ([name, value]) =>
          value != null &&
          value !== '' && (
            <div key={name}>
              <dt>{name}</dt>
              <dd>{value}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
