import type { ComponentChildren } from 'preact';
import type { Loaded } from '../hooks';

export function Empty({ children }: { children: ComponentChildren }) {
  return <div class="status">{children}</div>;
}

/** What stands in for a view that has nothing to show: the error, a spinner, or its children. */
export function Status({
  of,
  percent,
  children,
}: {
  of: Loaded<unknown>;
  percent?: number;
  children?: ComponentChildren;
}) {
  if (of.error && !of.loading)
    return (
      <div class="status failed" role="alert">
        {of.error}
      </div>
    );
  if (of.loading)
    return (
      <div class="status" role="status">
        <span class="spinner" />
        Loading… {percent !== undefined && `${percent}%`}
      </div>
    );
  return <Empty>{children}</Empty>;
}
