// `fetch`, without streams: an answer is whole by the time its promise settles.

class Headers {
  /** @type {Map<string, string>} */
  #values = new Map();

  /** @param {Pairs | null} [list] */
  constructor(list) {
    const given = list ?? {};
    for (const [name, value] of Symbol.iterator in given ? given : Object.entries(given)) this.append(name, value);
  }

  /** @type {(name: string, value: unknown) => void} */
  append(name, value) {
    this.set(name, this.has(name) ? `${this.get(name)}, ${value}` : value);
  }

  /** @type {(name: string, value: unknown) => void} */
  set(name, value) {
    this.#values.set(name.toLowerCase(), String(value));
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(name.toLowerCase()) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(name.toLowerCase());
  }

  /** @param {string} name */
  delete(name) {
    this.#values.delete(name.toLowerCase());
  }

  /** @param {(value: string, name: string) => void} visit */
  forEach(visit) {
    this.#values.forEach((value, name) => visit(value, name));
  }

  keys() {
    return this.#values.keys();
  }

  values() {
    return this.#values.values();
  }

  entries() {
    return this.#values.entries();
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

/** Only as the usual way to give `fetch` a time limit. */
class AbortSignal {
  due = Infinity;

  /** @param {number} millis */
  static timeout(millis) {
    return Object.assign(new AbortSignal(), { due: performance.now() + millis });
  }
}

/** @param {unknown} body */
function isForm(body) {
  return Object.prototype.toString.call(body) === "[object URLSearchParams]";
}

/** @param {unknown} body */
function toPayload(body) {
  if (isForm(body)) return String(body);
  if (body instanceof ArrayBuffer) return new Uint8Array(body);
  if (ArrayBuffer.isView(body)) return new Uint8Array(body.buffer, body.byteOffset, body.byteLength);
  if (typeof body === "object") throw new TypeError("`body` must be text or bytes; use JSON.stringify for an object");
  return String(body);
}

/** @param {Core} core */
export default function (core) {
  /** @type {Exchange} */
  async function exchange(url, { method = "GET", headers: list, body, timeout, redirect = "follow", signal }) {
    if (redirect !== "follow") throw new TypeError("`redirect` is not supported: redirects are always followed");
    if (signal instanceof AbortSignal) timeout = Math.max(signal.due - performance.now(), 1);
    else if (signal) throw new TypeError("`signal` must come from `AbortSignal.timeout`");
    const headers = new Headers(list);
    const payload = toPayload(body ?? new Uint8Array());
    if (payload.length > 0 && /^(get|head)$/i.test(method)) {
      throw new TypeError(`a ${method} request cannot have a body; set \`method\``);
    }
    if (typeof payload === "string" && !headers.has("content-type")) {
      headers.set("content-type", isForm(body) ? "application/x-www-form-urlencoded" : "text/plain; charset=utf-8");
    }
    const request = { url: String(url), method: String(method), headers: [...headers], timeout };
    const answer = await core.call("http", request, payload);
    return { head: /** @type {HttpHead} */ (answer.value), body: answer.body };
  }

  /**
   * @param {unknown} address
   * @param {FetchOptions | null} [options]
   */
  async function fetch(address, options) {
    const { head, body } = await exchange(address, options ?? {});
    const { status, statusText, url, redirected } = head;
    const text = () => core.host.decode(body, head.headers["content-type"] ?? "");
    return {
      status,
      statusText,
      ok: status >= 200 && status < 300,
      url,
      redirected,
      headers: new Headers(head.headers),
      text: async () => text(),
      json: async () => JSON.parse(text()),
      bytes: async () => body,
      arrayBuffer: async () => body.buffer,
    };
  }

  return { fetch, Headers, AbortSignal, exchange };
}
