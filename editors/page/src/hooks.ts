import type { RefObject } from 'preact';
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { host } from './app';
import { messageOf } from './format';
import type { Method, Params, Result } from './shell/client';

export interface Loaded<T> {
  /** The last answer, kept while the next one loads so that nothing flickers. */
  data?: T;
  error?: string;
  loading: boolean;
}

/** A ref to the value from the latest render, for listeners that outlive one. */
export function useLatest<T>(value: T): { readonly current: T } {
  const ref = useRef(value);
  ref.current = value;
  return ref;
}

/**
 * Runs `load` for each new `key`, cancelling the run before it. A new `revision` runs it again but lets the current run
 * finish first: cancelling would starve a view of a session that grows faster than it is queried.
 */
export function useLoad<T>(load: (signal: AbortSignal) => Promise<T>, key: unknown, revision?: unknown): Loaded<T> {
  const [state, setState] = useState<{ key?: string; data?: T; error?: string }>({});
  const wanted = JSON.stringify([key]);
  const latest = useLatest({ load, revision });
  const refresh = useRef<() => void>();

  useLayoutEffect(() => {
    const abort = new AbortController();
    let running = false;
    const run = async () => {
      const { load, revision } = latest.current;
      running = true;
      const outcome = await load(abort.signal).then(
        (data) => ({ data }),
        (error: unknown) => ({ error: messageOf(error) }),
      );
      running = false;
      if (abort.signal.aborted) return;
      setState({ key: wanted, ...outcome });
      if (revision !== latest.current.revision) void run();
    };
    refresh.current = () => void (running || run());
    void run();
    return () => abort.abort();
  }, [wanted]);
  useLayoutEffect(() => refresh.current?.(), [revision]);

  return { data: state.data, error: state.error, loading: state.key !== wanted };
}

/** The host's answer to a request, which is not made while `params` is undefined. */
export function useQuery<M extends Method>(
  method: M,
  params: Params<M> | undefined,
  revision?: unknown,
): Loaded<Result<M> | undefined> {
  return useLoad(async (signal) => params && host.request(method, params, signal), [method, params], revision);
}

/** A token to send with a slow request, and how far that has got. */
export function useProgress(): { workDoneToken: string; percent?: number } {
  const [workDoneToken] = useState(() => `page ${Math.random()}`);
  const [percent, setPercent] = useState<number>();
  useEffect(
    () =>
      host.on(
        '$/progress',
        ({ token, value }) => token === workDoneToken && setPercent(Number(value.percentage) || undefined),
      ),
    [],
  );
  return { workDoneToken, percent };
}

export function useSize(ref: RefObject<HTMLElement>): { width: number; height: number } {
  const [size, setSize] = useState({ width: 0, height: 0 });
  useLayoutEffect(() => {
    const element = ref.current;
    if (!element) return;
    const measure = () => {
      const { clientWidth: width, clientHeight: height } = element;
      setSize((old) => (old.width === width && old.height === height ? old : { width, height }));
    };
    const observer = new ResizeObserver(measure);
    observer.observe(element);
    measure();
    return () => observer.disconnect();
  }, []);
  return size;
}

/** A number that goes up every `periodMs`. */
export function useTick(periodMs: number): number {
  const [tick, setTick] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => setTick((old) => old + 1), periodMs);
    return () => clearInterval(timer);
  }, [periodMs]);
  return tick;
}

/** Follows the pointer from a press to its release, also outside the element. */
export function trackDrag(press: PointerEvent, move: (event: PointerEvent) => void, done?: () => void): void {
  const target = press.currentTarget as HTMLElement;
  const abort = new AbortController();
  const finish = () => {
    abort.abort();
    done?.();
  };
  target.setPointerCapture(press.pointerId);
  target.addEventListener('pointermove', move, { signal: abort.signal });
  target.addEventListener('pointerup', finish, { signal: abort.signal });
  target.addEventListener('pointercancel', finish, { signal: abort.signal });
}
