// `services.http` and `services.state`.

/**
 * @typedef {object} HttpOptions
 * @property {unknown} [url]
 * @property {string} [method]
 * @property {Pairs} [headers]
 * @property {unknown} [json]
 * @property {unknown} [text]
 * @property {number | string} [timeout]
 */

/** @typedef {{ name?: unknown, ifVersion?: unknown }} ChangeOptions */

/**
 * An object on which any other name is an error.
 * @param {string} path
 * @param {object} members
 */
function only(path, members) {
  return new Proxy(Object.freeze(members), {
    get(known, name) {
      // `await` and `JSON.stringify` look for the last two.
      if (typeof name === "symbol" || name in known || name === "then" || name === "toJSON") {
        return Reflect.get(known, name);
      }
      throw new TypeError(`\`${path}.${name}\` is not supported; there is only ${Object.keys(known).join(", ")}`);
    },
  });
}

/**
 * @param {string} call
 * @param {unknown} options
 * @param {string[]} known
 */
function checkOptions(call, options, known) {
  const accepted = `its options are ${known.join(", ")}`;
  if (typeof options !== "object" || options === null) throw new TypeError(`${call} needs an object; ${accepted}`);
  const unknown = Object.keys(options).find((name) => !known.includes(name));
  if (unknown) throw new TypeError(`\`${unknown}\` is not supported by ${call}; ${accepted}`);
}

/**
 * Many servers give JSON another content type, so that is not asked.
 * @param {string} text
 * @returns {unknown}
 */
function toData(text) {
  try {
    return JSON.parse(text);
  } catch {
    return text === "" ? null : text;
  }
}

/** @param {Core} core */
export default function (core) {
  /** @type {Map<unknown, string>} The changes that this attempt has made or is making, by name. */
  const changes = new Map();

  /** @param {HttpOptions} options */
  async function request(options) {
    checkOptions("services.http.request", options, ["url", "method", "headers", "json", "text", "timeout"]);
    const { json, text, timeout } = options;
    if (json !== undefined && text !== undefined) throw new TypeError("a request has `json` or `text`, not both");
    const { Headers } = core.part("headers");
    const sent = new Headers(options.headers);
    if (json !== undefined && !sent.has("content-type")) sent.set("content-type", "application/json");
    // Made now, while the script's line is on the stack.
    const refusal = new Error();
    const payload = json === undefined ? text : JSON.stringify(json);
    const method = options.method ?? (payload === undefined ? "GET" : "POST");
    const { exchange } = core.part("fetch");
    const { head, body } = await exchange(options.url, { method, headers: sent, body: payload, timeout });

    const { status, headers, url, redirected } = head;
    const data = toData(core.host.native("body").decode(body, headers["content-type"] ?? ""));
    if (status >= 200 && status < 300) return { status, ok: true, headers, data, url, redirected };
    const message = `${head.label} answered ${status} ${head.statusText}`.trim();
    throw Object.assign(refusal, { message, status, headers, data });
  }

  /**
   * @param {string} op
   * @param {unknown} key
   * @param {unknown} [value]
   * @param {ChangeOptions} [options]
   */
  async function state(op, key, value, options = {}) {
    checkOptions(`services.state.${op}`, options, op === "setIfAbsent" ? ["name"] : ["name", "ifVersion"]);
    const { name, ifVersion } = options;
    if (typeof key !== "string") throw new TypeError("a state key must be text");
    if (name !== undefined && typeof name !== "string") throw new TypeError("`name` must be text");
    if (ifVersion !== undefined && !(Number.isSafeInteger(ifVersion) && Number(ifVersion) >= 0)) {
      throw new TypeError("`ifVersion` must be a whole number, or 0 for a key that is absent");
    }
    const request = { op, key, value, name, ifVersion };
    if (name === undefined) return (await core.call("state", request).answer).value;
    const json = JSON.stringify(value);
    if (json === undefined) throw new TypeError(`services.state.${op} needs a JSON value, not ${typeof value}`);
    // The engine would take it for a retry's, and drop it.
    const change = `${op} ${JSON.stringify(key)} ${json}`;
    if ((changes.get(name) ?? change) !== change) {
      throw new Error(`this step has already used the name \`${name}\` for another change of state`);
    }
    changes.set(name, change);
    try {
      return (await core.call("state", request).answer).value;
    } catch (error) {
      changes.delete(name);
      throw error;
    }
  }

  /** @type {(op: string) => (key: unknown, value: unknown, options?: ChangeOptions) => Promise<unknown>} */
  const change = (op) => (key, value, options) => state(op, key, value, options);

  return {
    services: only("services", {
      http: only("services.http", { request }),
      state: only("services.state", {
        /** @param {unknown} key */
        get: (key) => state("get", key),
        /** @param {unknown} key */
        has: (key) => state("has", key),
        set: change("set"),
        setIfAbsent: change("setIfAbsent"),
        increment: change("increment"),
        /** @type {(key: unknown, options?: ChangeOptions) => Promise<unknown>} */
        delete: (key, options) => state("delete", key, null, options),
      }),
    }),
  };
}
