// Keeps the browser's address and the state in step, so that Reload, Back and links work.
import { addressOf, stateAt } from '#address';
import { byId } from '#dom';
import { gesture, state, update } from '#store';

// Browsers ignore a page that changes its address over 200 times in 10 s, as a drag would.
const GESTURE_INTERVAL_MS = 150;

/** Of the state, when it was last read or drawn. */
let current = '';
/** @type {unknown} That which made the present step of the history. */
let stepGesture;
let timer = 0;

/** @param {string} fault */
function showFault(fault) {
  const notice = byId('bad-link');
  notice.hidden = !fault;
  notice.textContent = `This link is damaged: ${fault}. The whole recording is shown instead.`;
}

function readAddress() {
  clearTimeout(timer);
  timer = 0;
  const found = stateAt(location.hash.slice(1));
  update(found.state);
  current = addressOf(state);
  stepGesture = undefined;
  showFault(found.fault);
}

function finishStep() {
  clearTimeout(timer);
  timer = 0;
  history.replaceState(null, '', `#${current}`);
}

function writeAddress() {
  const address = addressOf(state);
  if (address === current) return;
  if (gesture !== undefined && gesture === stepGesture) {
    timer ||= setTimeout(finishStep, GESTURE_INTERVAL_MS);
  } else {
    if (timer) finishStep();
    history.pushState(null, '', `#${address}`);
  }
  current = address;
  stepGesture = gesture;
  showFault('');
}

/** Call it after the controls and the tables are mounted, since they say what an address may hold. */
export function mountHistory() {
  addEventListener('hashchange', readAddress);
  readAddress();
  return writeAddress;
}
