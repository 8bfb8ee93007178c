// Numbers for people. Times are nanoseconds throughout the page.

/** @type {[size: number, name: string][]} */
const UNITS = [
  [1e9, 's'],
  [1e6, 'ms'],
  [1e3, 'µs'],
];
const grouped = new Intl.NumberFormat('en-US');

/**
 * The lower bound wins if they cross.
 * @param {number} value
 * @param {number} low
 * @param {number} high
 */
export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

/** @param {number} value */
export const count = (value) => grouped.format(value);

/**
 * @param {number} value
 * @param {string} noun
 */
export const plural = (value, noun) => (value === 1 ? noun : `${noun}s`);

/**
 * @param {number} value
 * @param {string} noun
 */
export const counted = (value, noun) => `${count(value)} ${plural(value, noun)}`;

/** @param {number} time */
export function duration(time) {
  const unit = UNITS.find(([size]) => time >= size * 0.9995);
  if (!unit) return time === 0 ? '0' : `${Math.round(time)} ns`;
  const value = time / unit[0];
  return `${value >= 99.95 ? count(Math.round(value)) : value.toPrecision(3)} ${unit[1]}`;
}

/** @param {number} size */
export function bytes(size) {
  if (size < 1024) return `${size} B`;
  const power = Math.min(3, Math.floor(Math.log2(size) / 10));
  const value = size / 1024 ** power;
  return `${value.toFixed(value < 9.995 ? 2 : value < 99.95 ? 1 : 0)} ${' KMG'[power]}iB`;
}

const compact = new Intl.NumberFormat('en-US', {
  notation: 'compact',
  maximumSignificantDigits: 3,
});

/** @param {number} value */
export const figure = (value) => compact.format(value);

/**
 * A moment, with just enough decimals to tell it from one a `step` later.
 * @param {number} time
 * @param {number} step
 */
export function moment(time, step) {
  const decimals = clamp(Math.ceil(9 - Math.log10(step) - 1e-9), 0, 9);
  return `${(time / 1e9).toFixed(decimals)} s`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
export function share(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  return percent > 0 && percent < 0.05 ? '<0.1%' : `${percent.toFixed(1)}%`;
}
