// `setTimeout` and `clearTimeout`.

/** @typedef {{ id: number, due: number, run: () => void }} Timer */

/**
 * By bisection, since each `AbortSignal.timeout` leaves a timer that is far off.
 * @param {number} due
 * @param {Timer[]} timers
 */
function placeOf(due, timers) {
  let low = 0;
  let high = timers.length;
  while (low < high) {
    const middle = (low + high) >> 1;
    if (timers[middle].due > due) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** @param {Core} core */
export default function (core) {
  /** @type {Timer[]} Earliest first; those due at one time stay in the order they were set. */
  const timers = [];
  let lastId = 0;

  core.runTimer = () => {
    if (timers.length === 0) return null;
    const wait = timers[0].due - performance.now();
    if (wait > 0) return wait;
    try {
      timers.shift()?.run();
    } catch (error) {
      core.fail(error);
    }
    return 0;
  };

  return {
    /**
     * @param {unknown} callback
     * @param {unknown} delay
     * @param {unknown[]} values
     */
    setTimeout(callback, delay, ...values) {
      if (typeof callback !== "function") throw new TypeError("setTimeout needs a function as its first argument");
      if (lastId === 0) core.host.send('{"kind":"waiting"}', "");
      const due = performance.now() + Math.max(Number(delay) || 0, 0);
      timers.splice(placeOf(due, timers), 0, { id: ++lastId, due, run: () => callback(...values) });
      return lastId;
    },

    /** @param {unknown} id */
    clearTimeout(id) {
      const at = timers.findIndex((timer) => timer.id === id);
      if (at >= 0) timers.splice(at, 1);
    },
  };
}
