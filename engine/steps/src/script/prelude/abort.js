// `AbortController` and `AbortSignal`. There is no `EventTarget`, so a signal keeps its own listeners.

/** @typedef {{ type: "abort", target: unknown, currentTarget: unknown }} AbortEvent */
/** @typedef {((event: AbortEvent) => void) | { handleEvent(event: AbortEvent): void }} AbortListener */

/** Stands for `onabort` among the listeners, which run in the order that they were added. */
const HANDLER = Symbol("onabort");

/** @param {Core} core */
export default function (core) {
  /** @type {WeakMap<object, SignalState>} */
  const states = new WeakMap();

  /**
   * @param {any} signal
   * @returns {SignalState}
   */
  function stateOf(signal) {
    const state = states.get(signal);
    if (!state) throw new TypeError("`signal` must come from an AbortController, or from AbortSignal.timeout");
    return state;
  }

  /**
   * @param {SignalState} state
   * @param {unknown} [reason]
   * @param {number} [expiredAfter]
   */
  function abort(state, reason = new DOMException("This operation was aborted", "AbortError"), expiredAfter) {
    if (state.isAborted) return;
    Object.assign(state, { isAborted: true, reason, expiredAfter });
    state.dispatch();
    for (const follow of state.followers) follow();
    state.followers.clear();
  }

  class AbortSignal {
    /** @type {Set<AbortListener | typeof HANDLER>} */
    #listeners = new Set();
    /** @type {AbortListener | null} */
    #handler = null;

    constructor() {
      const dispatch = () => this.#dispatch();
      states.set(this, { isAborted: false, reason: undefined, due: Infinity, followers: new Set(), dispatch });
    }

    /** @param {unknown} [reason] */
    static abort(reason) {
      const signal = new AbortSignal();
      abort(stateOf(signal), reason);
      return signal;
    }

    /** @param {unknown} delay */
    static timeout(delay) {
      const millis = Math.max(Number(delay), 0);
      if (Number.isNaN(millis)) throw new TypeError("AbortSignal.timeout needs a number of milliseconds");
      const signal = new AbortSignal();
      const state = stateOf(signal);
      state.due = performance.now() + millis;
      const expire = () => {
        abort(state, new DOMException("The operation was aborted due to timeout", "TimeoutError"), millis);
      };
      core.part("timers").setTimeout(expire, millis);
      return signal;
    }

    /** @param {Iterable<unknown>} signals */
    static any(signals) {
      const signal = new AbortSignal();
      const state = stateOf(signal);
      for (const source of Array.from(signals, stateOf)) {
        const follow = () => abort(state, source.reason, source.expiredAfter);
        state.due = Math.min(state.due, source.due);
        if (source.isAborted) follow();
        else source.followers.add(follow);
      }
      return signal;
    }

    get aborted() {
      return stateOf(this).isAborted;
    }

    get reason() {
      return stateOf(this).reason;
    }

    throwIfAborted() {
      if (this.aborted) throw this.reason;
    }

    get onabort() {
      return this.#handler;
    }

    set onabort(handler) {
      this.#handler = handler;
      this.#listeners.add(HANDLER);
    }

    /** @type {(type: string, listener: AbortListener) => void} */
    addEventListener(type, listener) {
      if (type === "abort") this.#listeners.add(listener);
    }

    /** @type {(type: string, listener: AbortListener) => void} */
    removeEventListener(type, listener) {
      if (type === "abort") this.#listeners.delete(listener);
    }

    #dispatch() {
      /** @type {AbortEvent} */
      const event = { type: "abort", target: this, currentTarget: this };
      for (const added of [...this.#listeners]) {
        if (!this.#listeners.has(added)) continue;
        const listener = added === HANDLER ? this.#handler : added;
        try {
          if (typeof listener === "function") listener.call(this, event);
          else listener?.handleEvent(event);
        } catch (error) {
          core.fail(error);
        }
      }
    }

    get [Symbol.toStringTag]() {
      return "AbortSignal";
    }
  }

  class AbortController {
    #signal = new AbortSignal();

    get signal() {
      return this.#signal;
    }

    /** @param {unknown} [reason] */
    abort(reason) {
      abort(stateOf(this.#signal), reason);
    }

    get [Symbol.toStringTag]() {
      return "AbortController";
    }
  }

  return { AbortController, AbortSignal, stateOf };
}
