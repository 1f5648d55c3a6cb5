// `URLSearchParams`, for queries and forms.

/** @import { EntryList } from "./entries.js" */

/** @param {Core} core */
export default function (core) {
  const { parseQuery, encodeQueryPart } = core.host.native("url");
  const { EntryList } = core.part("entries");

  /** @param {string} query */
  const parse = (query) => parseQuery(query.replace(/^\?/, ""));

  /** For a `URL`, which keeps in step with its parameters. */
  const STORE = Symbol("store");

  /** @extends {EntryList<string>} */
  class URLSearchParams extends EntryList {
    /** @type {EntryStore<string>} */
    #store;

    /** @param {string | Pairs | null} [given] */
    constructor(given) {
      /** @type {EntryStore<string>} */
      const store = { entries: [], isChanged: false, toValue: (value) => String(value).toWellFormed() };
      super(store);
      this.#store = store;
      const list = given ?? "";
      if (typeof list !== "object") {
        store.entries = parse(String(list));
        return;
      }
      for (const [name, value] of Symbol.iterator in list ? list : Object.entries(list)) this.append(name, value);
    }

    get [STORE]() {
      return this.#store;
    }

    get size() {
      return this.#store.entries.length;
    }

    sort() {
      this.#store.entries.sort(([one], [other]) => Number(one > other) - Number(one < other));
      this.#store.isChanged = true;
    }

    toString() {
      return this.#store.entries.map(([name, value]) => `${encodeQueryPart(name)}=${encodeQueryPart(value)}`).join("&");
    }

    get [Symbol.toStringTag]() {
      return "URLSearchParams";
    }
  }

  /** @param {URLSearchParams} params */
  const storeOf = (params) => params[STORE];

  return { URLSearchParams, parse, storeOf };
}
