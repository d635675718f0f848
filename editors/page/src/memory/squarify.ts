// The squarified treemap layout of Bruls, Huizing and van Wijk.

export interface Box {
  x: number;
  y: number;
  width: number;
  height: number;
}

/** A box for each of `sizes`, which come largest first. What they leave of `total` stays empty. */
export function squarify(sizes: number[], total: number, box: Box): Box[] {
  const areas = sizes.map((size) => (size / total) * box.width * box.height);
  const boxes: Box[] = [];
  let { x, y, width, height } = box;

  for (let first = 0; first < areas.length;) {
    const side = Math.min(width, height);
    const largest = areas[first] ?? 0;
    const worstRatio = (sum: number, smallest: number) =>
      Math.max((side * side * largest) / (sum * sum), (sum * sum) / (side * side * smallest));

    // A strip along the shorter side grows for as long as that makes its boxes squarer.
    let [end, sum, worst] = [first + 1, largest, worstRatio(largest, largest)];
    for (let next = areas[end]; next !== undefined && worstRatio(sum + next, next) <= worst; next = areas[++end]) {
      sum += next;
      worst = worstRatio(sum, next);
    }

    const thickness = sum / side || 0;
    const isColumn = width >= height;
    let along = 0;
    for (const area of areas.slice(first, end)) {
      const length = area / thickness || 0;
      boxes.push(
        isColumn
          ? { x, y: y + along, width: thickness, height: length }
          : { x: x + along, y, width: length, height: thickness },
      );
      along += length;
    }
    if (isColumn) [x, width] = [x + thickness, width - thickness];
    else [y, height] = [y + thickness, height - thickness];
    first = end;
  }
  return boxes;
}
