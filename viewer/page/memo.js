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
