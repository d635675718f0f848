// A grid's cursor and selection.
import { useLayoutEffect, useState } from 'preact/hooks';

const MOST_SEARCHED = 5000;

export interface Rows<Row> {
  count: number;
  /** Undefined for a row that is not loaded yet. */
  rowAt: (index: number) => Row | undefined;
  keyOf: (row: Row, index: number) => string;
  multiple?: boolean;
  /** The selected rows, the one at the cursor last. */
  onSelect?: (rows: Row[]) => void;
}

export function indexes(from: number, to: number): number[] {
  return Array.from({ length: Math.max(0, to - from + 1) }, (_, offset) => from + offset);
}

type SelectMode = 'only' | 'extend' | 'toggle' | 'keep';

/** The selection is a set of keys, so that it stays on its rows when they are sorted or filtered. */
export function useSelection<Row>({ count, rowAt, keyOf, multiple, onSelect }: Rows<Row>) {
  const [position, setPosition] = useState({ index: -1, anchor: 0, key: '', pending: false });
  const [selected, setSelected] = useState(new Map<string, Row>());
  const entry = (index: number): [string, Row][] => {
    const row = rowAt(index);
    return row === undefined ? [] : [[keyOf(row, index), row]];
  };
  const select = (index: number, wanted: SelectMode = 'only') => {
    const mode = multiple ? wanted : 'only';
    const key = entry(index)[0]?.[0];
    const anchor = mode === 'extend' ? position.anchor : index;
    setPosition({ index, anchor, key: key ?? '', pending: key === undefined && mode === 'only' });
    if (key === undefined || mode === 'keep') return;
    const span = anchor <= index ? indexes(anchor, index) : indexes(index, anchor).reverse();
    const next = new Map([...(mode === 'toggle' ? selected : []), ...span.flatMap(entry)]);
    if (mode === 'toggle' && selected.has(key)) next.delete(key);
    setSelected(next);
    onSelect?.([...next.values()]);
  };

  // A jump can land on a row that is still loading.
  const arrived = position.pending && rowAt(position.index) !== undefined;
  useLayoutEffect(() => void (arrived && select(position.index)), [arrived]);

  const hasCursor = (index: number) => entry(index)[0]?.[0] === position.key;
  /** The cursor follows its row, which in a long list is looked for only on screen. */
  const cursorAmong = (first: number, last: number) => {
    if (position.key === '' || hasCursor(position.index)) return position.index;
    const searched = count <= MOST_SEARCHED ? indexes(0, count - 1) : indexes(first, last);
    return searched.find(hasCursor) ?? Math.min(position.index, count - 1);
  };
  /** The selected rows with the figures that they have now, as far as they are still listed and loaded. */
  const selectedAmong = (first: number, last: number) =>
    indexes(Math.max(0, first - MOST_SEARCHED), Math.min(count - 1, last + MOST_SEARCHED))
      .flatMap(entry)
      .flatMap(([key, row]) => (selected.has(key) ? [row] : []));
  return { selected, select, cursorAmong, selectedAmong };
}
