// Every filter in force, as a chip that removes it.
import { byId, element, faint } from '#dom';
import { memo } from '#memo';
import { moment } from '#numbers';
import { NO_FILTERS, NO_TASK_CHOSEN, state, toggleTag, update } from '#store';
import { taskLabel, workerLabel } from '#data/describe';
import { facts, functions, groups, tags, workers } from '#data/recording';
import { selectedRoot } from '#details/selection';

/** @param {import('#data/recording').Range} range */
function rangeLabel({ from, to }) {
  const { period } = facts;
  const step = from % period || to % period ? Math.min(period, to - from) / 100 : period;
  return `${moment(from, step)} – ${moment(to, step)}`;
}

function focusLabel() {
  const { focus, tab } = state;
  if (focus.length === 0) return '';
  const label = `flame graph zoomed to ${functions.label[focus[focus.length - 1]]}`;
  if (tab !== 'flame') return label;
  /** @type {import('#data/branches').Branch | undefined} */
  let branch = selectedRoot();
  for (const func of focus) branch = branch?.children().find((child) => child.func === func);
  return branch ? label : `${label}, which is not here`;
}

/** @returns {[remove: () => void, label: string][]} */
export function filtersInForce() {
  const { range, group, task, search } = state;
  const chosen = [...state.workers].sort((a, b) => a - b);
  const workerList =
    chosen.length > 1
      ? `workers ${chosen.map((worker) => workers.id[worker]).join(', ')}`
      : chosen.map(workerLabel).join();
  /** @param {keyof typeof NO_FILTERS} key */
  const without = (key) => () => update({ [key]: NO_FILTERS[key] });
  /** @type {(tag: number) => [() => void, string]} */
  const ofTag = (tag) => [() => toggleTag(tag), tags.name[tag]];
  /** @type {ReturnType<typeof filtersInForce>} */
  const all = [
    [without('range'), range ? rangeLabel(range) : ''],
    [without('workers'), workerList],
    [without('group'), group < 0 ? '' : `tasks named ${groups.name[group]}`],
    [() => update(NO_TASK_CHOSEN), task < 0 ? '' : `following ${taskLabel(task)}`],
    ...Array.from(state.tags, ofTag),
    [without('search'), search && `matching “${search}”`],
    [without('focus'), focusLabel()],
  ];
  return all.filter(([, label]) => label);
}

export function removeLastFilter() {
  if (state.marker >= 0) update({ marker: -1 });
  else if (state.task < 0 && Math.max(state.sample, state.slice) >= 0) update(NO_TASK_CHOSEN);
  else filtersInForce().at(-1)?.[0]();
}

/** @type {(labels: string, tagsChosen: unknown) => void} */
const draw = memo(() => {
  const chips = filtersInForce().map(([onclick, label]) =>
    element('button', { title: `Remove: ${label}`, onclick }, element('span', {}, label)),
  );
  const hint = facts.isMoment
    ? 'Every task. Click a name or a task to see it alone.'
    : 'Everything. Drag in the timeline to select a range; click a task to follow it.';
  byId('chips').replaceChildren(...(chips.length ? chips : [faint(hint)]));
});

export const renderChips = () =>
  draw(
    filtersInForce()
      .map(([, label]) => label)
      .join('\n'),
    state.tags,
  );
