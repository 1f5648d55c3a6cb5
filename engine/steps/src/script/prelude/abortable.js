// A request that an `AbortSignal` can end.

/** How much longer than its signal a request may take in the engine, so that it is the signal that ends it. */
const SIGNAL_LEAD_MILLIS = 1000;

/** @param {Core} core */
export default function (core) {
  const { stateOf } = core.part("abort");

  /**
   * @param {HttpRequest} request
   * @param {string | Uint8Array} content
   * @param {unknown} signal
   * @returns {Promise<Answer>}
   */
  async function send(request, content, signal) {
    const state = stateOf(signal);
    // Taken now, while the script's line is on it.
    const { stack } = new Error();

    /** A signal's own `TimeoutError` would not say which request it ended. */
    const reason = () => {
      if (state.expiredAfter === undefined) return state.reason;
      const origin = core.host.native("url").parse(request.url, undefined)?.origin ?? "to an invalid URL";
      const limit = `${Math.max(Math.ceil(state.expiredAfter), 1)}ms`;
      const message = `${request.method.toUpperCase()} ${origin} failed: no whole answer came within ${limit}`;
      return Object.defineProperty(new DOMException(message, "TimeoutError"), "stack", { value: stack });
    };

    if (state.isAborted) throw reason();
    if (state.due < Infinity) request.timeout = Math.max(state.due - performance.now(), 0) + SIGNAL_LEAD_MILLIS;
    const { id, answer } = core.call("http", request, content);
    /** @type {PromiseWithResolvers<never>} */
    const aborted = Promise.withResolvers();
    const abort = () => {
      core.host.send(core.toJson({ kind: "abort", id }), "");
      aborted.reject(reason());
    };
    state.followers.add(abort);
    try {
      return await Promise.race([answer, aborted.promise]);
    } finally {
      state.followers.delete(abort);
    }
  }

  return { send };
}
