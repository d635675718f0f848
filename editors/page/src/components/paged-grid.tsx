// A grid over a list of any length, which holds only the few hundred rows around the screen.
import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import { type Loaded, useLoad } from '../hooks';
import { type Column, Grid, type GridOptions, type Sort } from './grid';
import { Status } from './status';

const STEP = 100;

export interface Page {
  rows: unknown[];
  count: number;
}

interface Window<P extends Page> extends Loaded<P & { offset: number }> {
  show: (first: number) => void;
}

/** `query` is everything that `load` depends on, as JSON. */
export function useWindow<P extends Page>(
  load: (page: { offset: number; limit: number }, signal: AbortSignal) => Promise<P>,
  query: unknown,
  revision?: unknown,
): Window<P> {
  const [offset, setOffset] = useState(0);
  const loaded = useLoad(
    async (signal) => ({ ...(await load({ offset, limit: 2 * STEP }, signal)), offset }),
    [query, offset],
    revision,
  );
  return { ...loaded, show: (first) => setOffset(Math.max(0, Math.floor(first / (STEP / 2) - 0.5) * (STEP / 2))) };
}

interface Props<P extends Page, Row = P['rows'][number]> extends GridOptions<Row> {
  window: Window<P>;
  columns: Column<Row>[];
  keyOf?: (row: Row, index: number) => string;
  sort?: Sort;
  onSort?: (sort: Sort) => void;
  reveal?: { index: number };
  empty?: ComponentChildren;
}

export function PagedGrid<P extends Page>({ window, keyOf, empty, ...grid }: Props<P>) {
  const { data } = window;
  return (
    <Grid<P['rows'][number]>
      {...grid}
      count={data?.count ?? 0}
      rowAt={(index) => data?.rows[index - data.offset]}
      keyOf={keyOf ?? ((_, index) => String(index))}
      busy={window.loading}
      onVisible={window.show}
    >
      <Status of={window}>{empty}</Status>
    </Grid>
  );
}
