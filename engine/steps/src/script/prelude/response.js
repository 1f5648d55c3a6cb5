// `Response`.

/** @typedef {{ status?: number, statusText?: string, headers?: Pairs }} ResponseOptions */

/** @param {Core} core */
export default function (core) {
  const { Headers } = core.part("headers");
  const { Body, contentOf, fill } = core.part("body");

  /** @param {number} status */
  const isOk = (status) => status >= 200 && status < 300;

  /** Its fields are its own and no getters, so that a script can return it or spread it. */
  class Response extends Body {
    /**
     * @param {unknown} [body]
     * @param {ResponseOptions | null} [options]
     */
    constructor(body, options) {
      const status = Math.trunc(Number(options?.status ?? 200));
      if (!(status >= 200 && status <= 599)) throw new RangeError("`status` must be from 200 to 599");
      const headers = new Headers(options?.headers);
      super(body, headers);
      this.status = status;
      this.statusText = String(options?.statusText ?? "");
      this.ok = isOk(status);
      this.url = "";
      this.redirected = false;
      this.headers = headers;
    }

    /** @type {(value: unknown, options?: ResponseOptions | null) => Response} */
    static json(value, options) {
      const text = JSON.stringify(value);
      if (text === undefined) throw new TypeError(`Response.json needs a JSON value, not ${typeof value}`);
      const headers = new Headers(options?.headers);
      if (!headers.has("content-type")) headers.set("content-type", "application/json");
      return new Response(text, { status: options?.status, statusText: options?.statusText, headers });
    }

    /** @returns {Response} */
    clone() {
      const { status, statusText, ok, url, redirected, headers } = this;
      return Object.assign(new Response(contentOf(this), { headers }), { status, statusText, ok, url, redirected });
    }

    get [Symbol.toStringTag]() {
      return "Response";
    }
  }

  /**
   * @param {HttpHead} head
   * @param {Uint8Array} body
   */
  function fromAnswer({ status, statusText, url, redirected, headers }, body) {
    const response = new Response(null, { headers });
    fill(response, body);
    const { text, json, bytes, arrayBuffer } = response;
    // A server's status need not be one that the constructor takes.
    Object.assign(response, { status, statusText, ok: isOk(status), url, redirected });
    // These work apart from the response too, as in `const { json } = await fetch(url)`.
    return Object.assign(response, {
      text: () => text.call(response),
      json: () => json.call(response),
      bytes: () => bytes.call(response),
      arrayBuffer: () => arrayBuffer.call(response),
    });
  }

  return { Response, fromAnswer };
}
