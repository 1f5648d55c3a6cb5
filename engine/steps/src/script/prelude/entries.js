// The list of names and values that `URLSearchParams` and `FormData` both are.

/** @template Value */
export class EntryList {
  /** @type {EntryStore<Value>} */
  #store;

  /** @param {EntryStore<Value>} store */
  constructor(store) {
    this.#store = store;
  }

  /** @type {(name: unknown, value: unknown, fileName?: unknown) => void} */
  append(name, value, fileName) {
    this.#store.entries.push([toName(name), this.#store.toValue(value, fileName)]);
    this.#store.isChanged = true;
  }

  /** @type {(name: unknown, value: unknown, fileName?: unknown) => void} */
  set(name, value, fileName) {
    const key = toName(name);
    const stored = this.#store.toValue(value, fileName);
    const first = this.#store.entries.findIndex(([known]) => known === key);
    this.delete(key);
    this.#store.entries.splice(first < 0 ? Infinity : first, 0, [key, stored]);
  }

  /** @type {(name: unknown, value?: unknown) => void} */
  delete(name, value) {
    const matches = matcher(name, value);
    this.#store.entries = this.#store.entries.filter((entry) => !matches(entry));
    this.#store.isChanged = true;
  }

  /** @type {(name: unknown, value?: unknown) => boolean} */
  has(name, value) {
    return this.#store.entries.some(matcher(name, value));
  }

  /** @param {unknown} name */
  get(name) {
    return this.#store.entries.find(matcher(name))?.[1] ?? null;
  }

  /** @param {unknown} name */
  getAll(name) {
    return this.#store.entries.filter(matcher(name)).map(([, value]) => value);
  }

  /** @type {(visit: (value: Value, name: string, list: unknown) => void, self?: unknown) => void} */
  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  keys() {
    return this.#store.entries.map(([name]) => name).values();
  }

  values() {
    return this.#store.entries.map(([, value]) => value).values();
  }

  /**
   * Of a copy, so that a loop which deletes entries skips none.
   * @returns {IterableIterator<[string, Value]>}
   */
  entries() {
    return this.#store.entries.map(([name, value]) => /** @type {[string, Value]} */ ([name, value])).values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }
}

/** @param {unknown} name */
function toName(name) {
  return String(name).toWellFormed();
}

/**
 * @param {unknown} name
 * @param {unknown} [value] If it is absent, any value matches.
 * @returns {(entry: [string, unknown]) => boolean}
 */
function matcher(name, value) {
  const key = toName(name);
  if (value === undefined) return (entry) => entry[0] === key;
  const text = String(value).toWellFormed();
  return (entry) => entry[0] === key && entry[1] === text;
}

export default function () {
  return { EntryList };
}
