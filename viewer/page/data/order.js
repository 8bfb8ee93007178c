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

const DIGIT_BITS = 11;

/**
 * Sorts by keys that are not negative, to 24 bits of precision; equal keys keep their order. It is
 * a radix sort of the keys' bits as floats, since a comparator takes too long for one redraw.
 * @param {Uint32Array} rows
 * @param {(row: number) => number} keyOf
 * @param {boolean} descending
 */
export function sortRows(rows, keyOf, descending) {
  const keys = new Float32Array(rows.length);
  for (let i = 0; i < rows.length; i++) keys[i] = keyOf(rows[i]);
  const bits = new Int32Array(keys.buffer);
  const flip = descending ? ~0 : 0;
  const digits = new Int32Array(rows.length);
  /** @type {Uint32Array} Indexes of `rows`. */
  let order = rowsWhere(rows.length, () => true);
  for (let shift = 0; shift < 32; shift += DIGIT_BITS) {
    for (let i = 0; i < digits.length; i++) {
      digits[i] = ((bits[order[i]] ^ flip) >>> shift) & ((1 << DIGIT_BITS) - 1);
    }
    order = gather(order, groupRows(digits, 1 << DIGIT_BITS).rows);
  }
  return gather(rows, order);
}

/**
 * Replaces each index with its value.
 * @param {Uint32Array} values
 * @param {Uint32Array} indexes
 */
export function gather(values, indexes) {
  for (let i = 0; i < indexes.length; i++) indexes[i] = values[indexes[i]];
  return indexes;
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

/** @param {Float64Array | Uint32Array} values Too many for a call on each, as reduce() makes. */
export function sumOf(values) {
  let sum = 0;
  for (let i = 0; i < values.length; i++) sum += values[i];
  return sum;
}
