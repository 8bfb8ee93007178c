// The bar that lists the filters in force, and what they add up to.
import { byId, element, faint } from '#dom';
import { memo } from '#memo';
import { counted, duration, moment, share } from '#numbers';
import { NO_FILTERS, state, update } from '#store';
import { taskLabel, workerLabel } from '#data/describe';
import { masks } from '#data/filters';
import { extent, facts, groups, workers } from '#data/recording';
import { addUpStacks } from '#data/totals';

const addUp = memo(addUpStacks);
export const selectedStacks = () => addUp(state.range ?? extent, masks(state).all, state.time);

/** @param {import('#data/recording').Range} range */
function rangeLabel({ from, to }) {
  const { period } = facts;
  const step = from % period || to % period ? Math.min(period, to - from) / 100 : period;
  return `${moment(from, step)} – ${moment(to, step)}`;
}

/** @returns {[key: keyof typeof NO_FILTERS, label: string][]} */
export function filtersInForce() {
  const { range, group, task, search } = state;
  const chosen = [...state.workers].sort((a, b) => a - b);
  const workerList =
    chosen.length > 1
      ? `workers ${chosen.map((worker) => workers.id[worker]).join(', ')}`
      : chosen.map(workerLabel).join();
  /** @type {ReturnType<typeof filtersInForce>} */
  const all = [
    ['range', range ? rangeLabel(range) : ''],
    ['workers', workerList],
    ['group', group < 0 ? '' : `tasks named ${groups.name[group]}`],
    ['task', task < 0 ? '' : `following ${taskLabel(task)}`],
    ['search', search && `matching “${search}”`],
  ];
  return all.filter(([, label]) => label);
}

/** @param {keyof typeof NO_FILTERS} key */
const remove = (key) => update({ [key]: NO_FILTERS[key] });

export function removeLastFilter() {
  const last = filtersInForce().at(-1);
  if (last) remove(last[0]);
}

/** @type {(...causes: unknown[]) => void} */
const renderChips = memo(() => {
  const chips = filtersInForce().map(([key, label]) =>
    element(
      'button',
      { title: 'Remove this filter', onclick: () => remove(key) },
      element('span', {}, label),
    ),
  );
  const hint = 'Everything. Drag in the timeline to select a range; click a task to follow it.';
  byId('chips').replaceChildren(...(chips.length ? chips : [faint(hint)]));
});

const renderTotal = memo((/** @type {ReturnType<typeof addUpStacks>} */ sums) => {
  const kind = `${state.time} time${facts.allTasks || state.time === 'running' ? '' : ' of workers'}`;
  const part = sums.total === sums.unmasked ? '' : ` (${share(sums.total, sums.unmasked)})`;
  const words = ` of ${kind}${part} in ${counted(sums.recorded, 'sample')}`;
  const content = sums.total ? [element('b', {}, duration(sums.total)), words] : [`No ${kind}`];
  byId('total').replaceChildren(...content);
});

export function renderSelection() {
  renderChips(state.range, state.workers, state.group, state.task, state.search);
  renderTotal(selectedStacks());
}
