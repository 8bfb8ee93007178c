// What was dropped, by reason, and what to do about it.
import { element, faint } from '#dom';
import { memo } from '#memo';
import { count, duration, share } from '#numbers';
import { state } from '#store';
import { dropOf } from '#data/describe';
import { EVERY, masks } from '#data/filters';
import { dropLane, near } from '#data/lanes';
import { drops, extent, facts, samples } from '#data/recording';
import { weightWithin } from '#data/totals';
import { wallTime } from '#details/selection';

/** @typedef {import('#data/recording').Range} Range */

/**
 * @param {Range} range
 * @param {Uint8Array} mask
 */
function addUpLosses(range, mask) {
  const isWhole = range === extent && mask === EVERY;
  const losses = Array.from(drops.unplaced, (unplaced, reason) => ({
    reason,
    lost: isWhole ? unplaced : 0,
    time: 0,
  }));
  const [first, last] = near(dropLane, range);
  for (const row of dropLane.rows.subarray(first, last)) {
    if (!mask[row] || samples.end[row] <= range.from) continue;
    const time = weightWithin(row, range);
    const loss = losses[dropOf(row)];
    loss.time += time;
    // A run of missed ticks is one row, of which a range may take a part.
    loss.lost += Math.max(1, Math.round((samples.attempts[row] * time) / samples.weight[row]) || 0);
  }
  return losses.filter(({ lost }) => lost > 0).sort((a, b) => b.lost - a.lost);
}

/** @param {string} text */
const sentence = (text) => `${text[0].toUpperCase()}${text.slice(1)}.`;

/**
 * @param {'th' | 'td'} tag
 * @param {import('#dom').Child[]} cells
 */
const line = (tag, cells) => element('tr', {}, ...cells.map((cell) => element(tag, {}, cell)));

/** @param {HTMLElement} panel */
export function mountLossTable(panel) {
  const render = memo((/** @type {Range} */ range, /** @type {Uint8Array} */ mask) => {
    const losses = addUpLosses(range, mask);
    const wall = wallTime();
    const lines = losses.map(({ reason, lost, time }) =>
      line('td', [
        element('span', { className: 'code' }, drops.name[reason]),
        count(lost),
        time && !facts.isMoment ? duration(time) : faint('–'),
        time ? share(time, wall) : faint('–'),
        sentence(drops.cause[reason]),
        sentence(drops.remedy[reason]),
      ]),
    );
    const titles = line('th', ['Reason', 'Samples', 'Time', 'Of wall time', 'Cause', 'Remedy']);
    panel.replaceChildren(element('table', {}, titles, ...lines));
    return losses.length > 0;
  });
  return () => render(state.range ?? extent, masks(state).all);
}
