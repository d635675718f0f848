// The part of a tree that is loaded, and the lines that it makes on screen.

export interface TreeRow {
  id: string;
  parent?: string | null;
  /** Not needed when the first reply is the whole tree. */
  childCount?: number;
}

/** Children of one node, and any of their descendants that are to show at once, parents first. */
interface TreePage<Row> {
  rows: Row[];
  /** The number of children, if these are only some. */
  count?: number;
}

/** Loads the roots if `node` is undefined. */
export type Loader<Row> = (node: Row | undefined, offset: number, signal: AbortSignal) => Promise<TreePage<Row>>;

/** A row on screen. With `more`, it stands for the children of `row` that are not loaded. */
export interface Line<Row> {
  row: Row | undefined;
  depth: number;
  open?: boolean;
  more?: number;
}

interface Branch<Row> {
  rows: Row[];
  count: number;
}

/** What the user chose, by node id: 0 for closed, else the least number of children to show. */
export type Wishes = ReadonlyMap<string, number>;

export const ROOT = '';

export class Branches<Row extends TreeRow> {
  private readonly known = new Map<string, Branch<Row>>();

  constructor(
    private readonly load: Loader<Row>,
    private readonly openDepth: number,
  ) {}

  private async extend(node: Row | undefined, signal: AbortSignal): Promise<void> {
    const id = node?.id ?? ROOT;
    const before = this.known.get(id)?.rows ?? [];
    const { rows, count } = await this.load(node, before.length, signal);
    const own: Branch<Row> = { rows: [...before], count: 0 };
    const seen = new Map<string, Row>();
    for (const row of rows) {
      const parent = seen.get(row.parent ?? ROOT);
      const branch = parent ? (this.known.get(parent.id) ?? { rows: [], count: parent.childCount ?? 0 }) : own;
      branch.rows.push(row);
      if (parent) this.known.set(parent.id, branch);
      seen.set(row.id, row);
    }
    own.count = rows.length === 0 ? before.length : (count ?? node?.childCount ?? 0);
    this.known.set(id, own);
  }

  /** The lines to show, and the nodes that must load first. It keeps its own stack, as trees can be very deep. */
  private walk(wishes: Wishes): { lines: Line<Row>[]; missing: (Row | undefined)[] } {
    const lines: Line<Row>[] = [];
    const missing: (Row | undefined)[] = [];
    const stack: Line<Row>[] = [{ row: undefined, depth: -1, open: true }];
    for (let line = stack.pop(); line; line = stack.pop()) {
      if (line.depth >= 0) lines.push(line);
      if (!line.open) continue;
      const id = line.row?.id ?? ROOT;
      const branch = this.known.get(id);
      if (!branch || branch.rows.length < Math.min(branch.count, wishes.get(id) ?? 0)) missing.push(line.row);
      if (!branch) continue;
      const depth = line.depth + 1;
      if (branch.count > branch.rows.length)
        stack.push({ row: line.row, depth, more: branch.count - branch.rows.length });
      for (const row of [...branch.rows].reverse()) {
        const loaded = this.known.has(row.id);
        const open = !!(wishes.get(row.id) ?? (loaded || depth < this.openDepth));
        stack.push({ row, depth, open: loaded || row.childCount ? open : undefined });
      }
    }
    return { lines, missing };
  }

  async lines(wishes: Wishes, signal: AbortSignal): Promise<Line<Row>[]> {
    for (;;) {
      const { lines, missing } = this.walk(wishes);
      if (missing.length === 0) return lines;
      await Promise.all(missing.map((node) => this.extend(node, signal)));
    }
  }

  loadedUnder(id: string): number {
    return this.known.get(id)?.rows.length ?? 0;
  }
}
