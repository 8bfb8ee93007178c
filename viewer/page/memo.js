/**
 * Remembers the last result for as long as every argument is the same value or object.
 * @template {unknown[]} Arguments
 * @template Result
 * @param {(...given: Arguments) => Result} compute
 * @returns {(...given: Arguments) => Result}
 */
export function memo(compute) {
  /** @type {{given: Arguments, result: Result} | undefined} */
  let last;
  return (...given) => {
    const before = last?.given;
    if (!last || given.some((value, i) => value !== before?.[i])) {
      last = { given, result: compute(...given) };
    }
    return last.result;
  };
}

/**
 * Storage for the result of one memo(). Each call gives the same memory as a new object, and so
 * spoils the result before: fresh megabytes would cost more in page faults than the work on them.
 * @param {Uint8Array} storage
 */
export const recycled = (storage) => () => storage.subarray();
