// A stack as a list of functions with their lines.
import { element, faint } from '#dom';
import { counted } from '#numbers';
import { showSource, state } from '#store';
import { functionAt, lineLabel, placesOf } from '#data/describe';
import { files, places } from '#data/recording';

/**
 * @param {number} place
 * @param {string} text
 */
export function sourceLink(place, text = lineLabel(place)) {
  if (!places.line[place]) return faint(text);
  const title = `${files.path[places.file[place]]}: show its time by line`;
  /** @param {Event} event */
  const onclick = (event) => {
    // The row that it is in has an action of its own.
    event.stopPropagation();
    showSource(places.func[place]);
  };
  return element('button', { className: 'link place', title, onclick }, text);
}

/**
 * Leaf first.
 * @param {number} stack
 */
export function frameList(stack, most = 16) {
  const frames = placesOf(stack, state.allFrames);
  const items = frames.slice(0, most).map((place) => {
    const label = functionAt(place);
    return element('li', {}, element('span', { title: label }, label), sourceLink(place));
  });
  if (frames.length > most) {
    items.push(element('li', {}, faint(`and ${counted(frames.length - most, 'caller')}`)));
  }
  return element('ol', { className: 'code frames' }, ...items);
}
