// What launched programs print. It is collected from the start, since it can come before their report is on screen.
import { type Signal, signal } from '@preact/signals';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { host } from '../app';

const KEPT_CHARACTERS = 100_000;
const REDRAW_MS = 100;
// eslint-disable-next-line no-control-regex
const TERMINAL_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

interface Piece {
  stream: string;
  text: string;
}

class Output {
  readonly pieces: Signal<Piece[]> = signal([]);
  private readonly kept: Piece[] = [];
  private length = 0;
  private timer?: ReturnType<typeof setTimeout>;

  add(piece: Piece): void {
    const last = this.kept.at(-1);
    if (last?.stream === piece.stream) last.text += piece.text;
    else this.kept.push(piece);
    this.length += piece.text.length;
    for (let first = this.kept[0]; first && this.length > KEPT_CHARACTERS; first = this.kept[0]) {
      const excess = Math.min(first.text.length, this.length - KEPT_CHARACTERS);
      first.text = first.text.slice(excess);
      this.length -= excess;
      if (first.text === '') this.kept.shift();
    }
    this.timer ??= setTimeout(() => {
      this.timer = undefined;
      this.pieces.value = [...this.kept];
    }, REDRAW_MS);
  }
}

const outputs = new Map<string, Output>();

export function outputOf(session: string): Output {
  const output = outputs.get(session) ?? new Output();
  outputs.set(session, output);
  return output;
}

host.on('editor/hostDidRestart', () => outputs.clear());
host.on('session/output', ({ session, stream, text }) => outputOf(session).add({ stream, text }));
host.on('session/didStop', ({ session, exitCode, message }) => {
  if (message) outputOf(session).add({ stream: 'stderr', text: `${message}\n` });
  if (exitCode) outputOf(session).add({ stream: 'note', text: `The program ended with status ${exitCode}.\n` });
});

export function OutputView({ output }: { output: Output }) {
  const element = useRef<HTMLPreElement>(null);
  const pieces = output.pieces.value;
  const box = element.current;
  const wasAtEnd = !box || box.scrollTop + box.clientHeight >= box.scrollHeight - 4;
  useLayoutEffect(() => void (wasAtEnd && element.current?.scrollTo({ top: element.current.scrollHeight })), [pieces]);
  return (
    <pre ref={element} class="output" role="log" aria-label="Program output" tabIndex={0}>
      {pieces.map(({ stream, text }, index) => (
        <span key={index} class={stream}>
          {text.replace(TERMINAL_CODES, '')}
        </span>
      ))}
    </pre>
  );
}
