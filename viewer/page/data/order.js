// Sorting, searching and grouping for arrays of millions.

/**
 * The first index whose value is not below `value`, or the length.
 * @param {Float64Array} rising
 * @param {number} value
 */
export function firstAtLeast(rising, value) {
  let low = 0;
  for (let high = rising.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (rising[middle] < value) low = middle + 1;
    else high = middle;
  }
  return low;
}

/**
 * The rows below `count` that pass.
 * @param {number} count
 * @param {(row: number) => unknown} passes
 */
export function rowsWhere(count, passes) {
  const rows = new Uint32Array(count);
  let kept = 0;
  for (let row = 0; row < count; row++) if (passes(row)) rows[kept++] = row;
  return rows.subarray(0, kept);
}

/**
 * Sorts by keys that are not negative, to 24 bits of precision; equal keys stay in row order.
 * Key and row are packed in one word, because a sort that calls no comparator is far faster.
 * @param {Uint32Array} rows
 * @param {(row: number) => number} keyOf
 * @param {boolean} descending
 */
export function sortRows(rows, keyOf, descending) {
  const packed = new BigUint64Array(rows.length);
  const halves = new Uint32Array(packed.buffer);
  const keys = new Float32Array(packed.buffer);
  for (let i = 0; i < rows.length; i++) {
    halves[2 * i] = rows[i];
    keys[2 * i + 1] = keyOf(rows[i]);
    if (descending) halves[2 * i + 1] = ~halves[2 * i + 1];
  }
  packed.sort();
  return rows.map((_, i) => halves[2 * i]);
}

/**
 * Each text's place in the order that people expect: "job 9" before "job 10".
 * @param {string[]} texts
 */
export function ranksOf(texts) {
  const { compare } = new Intl.Collator('en', { numeric: true });
  const ranks = new Uint32Array(texts.length);
  const sorted = [...texts.keys()].sort((a, b) => compare(texts[a], texts[b]));
  sorted.forEach((row, rank) => (ranks[row] = rank));
  return ranks;
}

/**
 * The rows with key k are rows[first[k]] up to rows[first[k + 1]], in their own order.
 * @param {Int32Array} keys By row; rows with a negative one are left out.
 * @param {number} count Of the keys that there can be.
 */
export function groupRows(keys, count) {
  const first = new Uint32Array(count + 1);
  for (let row = 0; row < keys.length; row++) if (keys[row] >= 0) first[keys[row] + 1]++;
  for (let key = 0; key < count; key++) first[key + 1] += first[key];
  const rows = new Uint32Array(first[count]);
  const next = first.slice();
  for (let row = 0; row < keys.length; row++) if (keys[row] >= 0) rows[next[keys[row]]++] = row;
  return { first, rows };
}
