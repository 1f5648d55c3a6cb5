// `URLSearchParams`, for queries and forms.

/** @param {string} text */
function encode(text) {
  /** @param {string} mark */
  const escape = (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`;
  const encoded = encodeURIComponent(text.toWellFormed());
  return encoded.replace(/[!'()~]/g, escape).replaceAll("%20", "+");
}

/** @param {Core} core */
export default function ({ host }) {
  /** @param {string} run */
  function unescape(run) {
    const bytes = Uint8Array.from(run.split("%").slice(1), (digits) => parseInt(digits, 16));
    return host.decode(bytes, "");
  }

  /**
   * @param {string} pair
   * @returns {[string, string]}
   */
  function decode(pair) {
    const parts = pair.replaceAll("+", " ").split("=");
    const [name, ...value] = parts.map((part) => part.replace(/(%[0-9a-f]{2})+/gi, unescape));
    return [name, value.join("=")];
  }

  class URLSearchParams {
    /** @type {[string, string][]} */
    #pairs = [];

    /** @param {string | Pairs | null} [given] */
    constructor(given) {
      const list = given ?? "";
      if (typeof list === "string") {
        this.#pairs = list.replace(/^\?/, "").split("&").filter(Boolean).map(decode);
      } else {
        for (const [name, value] of Symbol.iterator in list ? list : Object.entries(list)) this.append(name, value);
      }
    }

    /** @type {(name: string, value: unknown) => void} */
    append(name, value) {
      this.#pairs.push([String(name), String(value)]);
    }

    /** @type {(name: string, value: unknown) => void} */
    set(name, value) {
      const first = this.#pairs.findIndex(([known]) => known === String(name));
      this.delete(name);
      this.#pairs.splice(first < 0 ? this.size : first, 0, [String(name), String(value)]);
    }

    /** @param {string} name */
    delete(name) {
      this.#pairs = this.#pairs.filter(([known]) => known !== String(name));
    }

    /** @param {string} name */
    getAll(name) {
      return this.#pairs.filter(([known]) => known === String(name)).map(([, value]) => value);
    }

    /** @param {string} name */
    get(name) {
      return this.getAll(name).at(0) ?? null;
    }

    /** @param {string} name */
    has(name) {
      return this.get(name) !== null;
    }

    get size() {
      return this.#pairs.length;
    }

    entries() {
      return this.#pairs.map(([name, value]) => [name, value]).values();
    }

    [Symbol.iterator]() {
      return this.entries();
    }

    get [Symbol.toStringTag]() {
      return "URLSearchParams";
    }

    toString() {
      return this.#pairs.map((pair) => pair.map(encode).join("=")).join("&");
    }
  }

  return { URLSearchParams };
}
