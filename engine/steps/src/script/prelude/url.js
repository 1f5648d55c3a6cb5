// `URL`.

/** @type {(keyof UrlComponents)[]} */
const SETTABLE = ["protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"];

/** @param {Core} core */
export default function (core) {
  const native = core.host.native("url");

  /**
   * @param {unknown} text
   * @param {unknown} [base]
   */
  function parse(text, base) {
    return native.parse(String(text), base === undefined ? undefined : String(base));
  }

  /**
   * The error does not quote the URL, which may hold a secret in a spelling that is not masked.
   * @param {unknown} text
   * @param {unknown} [base]
   */
  function parseOrThrow(text, base) {
    const components = parse(text, base);
    if (!components) throw Object.assign(new TypeError("Invalid URL"), { code: "ERR_INVALID_URL" });
    return components;
  }

  class URL {
    /** @type {UrlComponents} */
    #components;
    /** @type {InstanceType<Parts["query"]["URLSearchParams"]> | undefined} */
    #params;

    static {
      for (const name of SETTABLE) {
        Object.defineProperty(this.prototype, name, {
          configurable: true,
          /** @this {URL} */
          get() {
            return this.#current()[name];
          },
          /** @this {URL} */
          set(value) {
            this.#components = native.change(this.href, name, String(value));
            if (name === "search") this.#resetParams();
          },
        });
      }
    }

    /**
     * @param {unknown} text
     * @param {unknown} [base]
     */
    constructor(text, base) {
      this.#components = parseOrThrow(text, base);
    }

    /** @type {(text: unknown, base?: unknown) => boolean} */
    static canParse(text, base) {
      return parse(text, base) !== undefined;
    }

    /** @type {(text: unknown, base?: unknown) => URL | null} */
    static parse(text, base) {
      return URL.canParse(text, base) ? new URL(text, base) : null;
    }

    /** The query is written when it is read and not at each change, which would make a long one quadratic. */
    #current() {
      const store = this.#params && core.part("query").storeOf(this.#params);
      if (store?.isChanged) {
        this.#components = native.change(this.#components.href, "search", String(this.#params));
        store.isChanged = false;
      }
      return this.#components;
    }

    #resetParams() {
      if (!this.#params) return;
      const query = core.part("query");
      const store = query.storeOf(this.#params);
      store.entries = query.parse(this.#components.search);
      store.isChanged = false;
    }

    get href() {
      return this.#current().href;
    }

    set href(text) {
      this.#components = parseOrThrow(text);
      this.#resetParams();
    }

    get origin() {
      return this.#components.origin;
    }

    get searchParams() {
      const { URLSearchParams } = core.part("query");
      return (this.#params ??= new URLSearchParams(this.#components.search));
    }

    toString() {
      return this.href;
    }

    toJSON() {
      return this.href;
    }

    get [Symbol.toStringTag]() {
      return "URL";
    }
  }

  return { URL };
}
