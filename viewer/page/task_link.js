// Links that follow a task.
import { link } from '#dom';
import { NO_FILTERS, following, state, update } from '#store';
import { taskLabel } from '#data/describe';
import { near, taskLanes, taskSlices, wasSeen } from '#data/lanes';
import { NO_TASK, RUNNING, deadlocked, extent, facts, samples } from '#data/recording';

/** @param {number} task */
function ranInRange(task) {
  const lane = taskLanes.at(task);
  const rows = lane.rows.subarray(...near(lane, state.range ?? extent));
  return rows.some((sample) => samples.state[sample] === RUNNING);
}

/**
 * The range stays. The filters that could hide all of the task go.
 * @param {number} task
 * @param {number} [time] If the trace has the task at this time, that slice is opened.
 */
export function goToTask(task, time) {
  const lane = taskSlices.at(task);
  const [first, last] = time === undefined ? [0, 0] : near(lane, { from: time - 1, to: time });
  const stuck = deadlocked.task.includes(task);
  const wouldBeEmpty = state.measure === 'running' && (stuck || !ranInRange(task));
  update({
    ...NO_FILTERS,
    ...following(task),
    range: state.range,
    marker: -1,
    slice: first < last ? lane.rows[first] : -1,
    measure: wouldBeEmpty ? 'wall' : state.measure,
  });
}

/**
 * Plain text for a task of which the page has only the name, and empty for no task.
 * @param {number} task
 * @param {number} [time] See goToTask().
 */
export function taskLink(task, time, label = taskLabel(task)) {
  if (task === NO_TASK) return '';
  return wasSeen(task) && !facts.tasksMerged ? link(label, () => goToTask(task, time)) : label;
}
