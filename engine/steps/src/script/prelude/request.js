// `Request`.

/** The standard writes only these in capitals. */
const COMMON_METHOD = /^(delete|get|head|options|post|put)$/i;

/** @param {Core} core */
export default function (core) {
  const { Headers } = core.part("headers");
  const { Body, contentOf } = core.part("body");
  const { URL } = core.part("url");
  const { AbortController } = core.part("abort");

  class Request extends Body {
    /**
     * @param {unknown} input A URL, or a request to begin from.
     * @param {FetchOptions | null} [options]
     */
    constructor(input, options) {
      const from = input instanceof Request ? input : undefined;
      const headers = new Headers(options?.headers ?? from?.headers);
      super(options?.body ?? (from && contentOf(from)), headers);
      const method = String(options?.method ?? from?.method ?? "GET");
      core.part("fetch").checkBody(method, contentOf(this) ?? "");
      const signal = options?.signal === undefined ? from?.signal : options.signal;

      /** @type {string} */
      this.url = new URL(from?.url ?? input).href;
      /** @type {string} */
      this.method = COMMON_METHOD.test(method) ? method.toUpperCase() : method;
      /** @type {InstanceType<typeof Headers>} */
      this.headers = headers;
      /** @type {string} */
      this.redirect = options?.redirect ?? from?.redirect ?? "follow";
      /** @type {unknown} */
      this.signal = signal ?? new AbortController().signal;
      /** @type {FetchOptions["timeout"]} */
      this.timeout = options?.timeout ?? from?.timeout;
    }

    clone() {
      return new Request(this);
    }

    get [Symbol.toStringTag]() {
      return "Request";
    }
  }

  return { Request };
}
