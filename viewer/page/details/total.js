// The line that says what the selection adds up to.
import { byId, element } from '#dom';
import { memo } from '#memo';
import { counted, duration, plural, share } from '#numbers';
import { state } from '#store';
import { extent, facts, tasks } from '#data/recording';
import { exactTotal } from '#details/exact_tables';
import { amount, isOfBytes, selectedStacks } from '#details/selection';

/** Says which blocks count, as the title of `report --live` does. */
function liveLabel() {
  const { from, to } = state.range ?? extent;
  const [since, until] = [Math.max(from, facts.from), Math.min(to, facts.to)];
  const at = until < facts.duration ? duration(until) : 'the end';
  return `memory live at ${at}${since > 0 ? `, allocated since ${duration(since)}` : ''}`;
}

function measureLabel() {
  const { measure } = state;
  if (measure === 'live') return liveLabel();
  if (measure === 'allocated') return 'allocated memory';
  return `${measure} time${facts.allTasks || measure === 'running' ? '' : ' of workers'}`;
}

function sampledWords() {
  const { total, unmasked, recorded } = selectedStacks();
  if (facts.isMoment) {
    const kind = state.measure === 'wall' ? '' : ` ${state.measure}`;
    return [amount(total), `${kind} ${plural(total / facts.period, 'task')}`];
  }
  if (!total) return ['', `No ${measureLabel()}`];
  // Samples that a range cuts leave rounding errors.
  const part = unmasked - total < 1 ? '' : ` (${share(total, unmasked)})`;
  const comma = state.measure === 'live' ? ',' : '';
  return [amount(total), ` of ${measureLabel()}${part}${comma} in ${counted(recorded, 'sample')}`];
}

function exactWords() {
  const total = exactTotal();
  const kind = `${state.measure} time of tasks, from the trace`;
  return total ? [duration(total), ` of ${kind}`] : ['', `No ${kind}`];
}

const draw = memo((/** @type {string} */ figure, /** @type {string} */ words) =>
  byId('total').replaceChildren(...(figure ? [element('b', {}, figure)] : []), words),
);

/** @param {boolean} exact Whether the table in front has the trace's figures. */
export function renderTotal(exact) {
  // The trace cannot tell a worker's work on its own stack from its sleep there.
  const isTraced = exact && !isOfBytes() && !tasks.thread[state.task];
  const [figure, words] = isTraced ? exactWords() : sampledWords();
  draw(figure, words);
}
