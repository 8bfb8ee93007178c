// Decodes the tables that table.hpp describes.

/** @typedef {{data: string, unit?: number, steps?: boolean, bits?: number, least?: number}} Column */
/** @typedef {{rows: number, columns: Record<string, Column>}} EncodedTable */
/** @typedef {{fromBase64?: (text: string) => Uint8Array}} Base64Decoder */

/** @param {string} text */
function bytesOf(text) {
  const native = /** @type {Base64Decoder} */ (Uint8Array).fromBase64?.(text);
  if (native) return native;
  const characters = atob(text);
  const bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

/** @typedef {Float64Array | Int32Array | Uint8Array} Numbers */

/**
 * @param {Uint8Array} bytes
 * @param {Numbers} values
 * @param {Column} column
 */
function unpack(bytes, values, { unit = 0, steps, bits = 8, least = 0 }) {
  const mask = (1 << bits) - 1;
  const kept = Number(steps);
  for (let row = 0, at = 0, last = 0; row < values.length; row++, at += bits) {
    values[row] = last = last * kept + (least + ((bytes[at >>> 3] >> (at & 7)) & mask)) * unit;
  }
}

/** @type {typeof unpack} */
function readVarints(bytes, values, { unit = 0, steps }) {
  const kept = Number(steps);
  for (let row = 0, at = 0, last = 0; row < values.length; row++) {
    // Arithmetic, because bit operators stop at 32 bits.
    let byte = bytes[at++];
    const negative = byte & 1;
    let size = (byte & 127) >> 1;
    for (let scale = 64; byte > 127; scale *= 128) {
      byte = bytes[at++];
      size += (byte & 127) * scale;
    }
    values[row] = last = last * kept + (size - negative * (2 * size + 1)) * unit;
  }
}

export class Table {
  #columns;

  /** @param {EncodedTable} encoded */
  constructor({ rows, columns }) {
    this.rows = rows;
    this.#columns = columns;
  }

  /**
   * @template {Numbers} Values
   * @param {string} name
   * @param {Values} values
   */
  #decode(name, values) {
    const column = this.#columns[name];
    if (column.unit) (column.bits ? unpack : readVarints)(bytesOf(column.data), values, column);
    return values;
  }

  /** @param {string} name */
  numbers(name) {
    return this.#decode(name, new Float64Array(this.rows));
  }

  /** @param {string} name Of a column of rows in another table, where -1 means none. */
  indexes(name) {
    return this.#decode(name, new Int32Array(this.rows));
  }

  /** @param {string} name */
  bytes(name) {
    return this.#decode(name, new Uint8Array(this.rows));
  }

  /** @param {string} name */
  reals(name) {
    return new Float64Array(bytesOf(this.#columns[name].data).buffer, 0, this.rows);
  }

  /** @param {string} name */
  texts(name) {
    return new TextDecoder().decode(bytesOf(this.#columns[name].data)).split('\n', this.rows);
  }
}
