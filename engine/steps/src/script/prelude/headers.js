// `Headers`. What a name or a value may hold is for the engine's client to say, when they are sent.

/** @param {unknown} name */
function toKey(name) {
  return String(name).toLowerCase();
}

/** @param {unknown} value */
function toValue(value) {
  return String(value).trim();
}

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
    const separator = toKey(name) === "cookie" ? "; " : ", ";
    this.set(name, this.has(name) ? `${this.get(name)}${separator}${toValue(value)}` : value);
  }

  /** @type {(name: string, value: unknown) => void} */
  set(name, value) {
    this.#values.set(toKey(name), toValue(value));
  }

  /** @param {string} name */
  get(name) {
    return this.#values.get(toKey(name)) ?? null;
  }

  /** @param {string} name */
  has(name) {
    return this.#values.has(toKey(name));
  }

  /** @param {string} name */
  delete(name) {
    this.#values.delete(toKey(name));
  }

  /** @type {(visit: (value: string, name: string, headers: Headers) => void, self?: unknown) => void} */
  forEach(visit, self) {
    for (const [name, value] of this) visit.call(self, value, name, this);
  }

  keys() {
    return Array.from(this, ([name]) => name).values();
  }

  values() {
    return Array.from(this, ([, value]) => value).values();
  }

  /** By name, which the schemes that sign a request rely on. */
  entries() {
    return [...this.#values].sort(([one], [other]) => (one < other ? -1 : 1)).values();
  }

  [Symbol.iterator]() {
    return this.entries();
  }

  get [Symbol.toStringTag]() {
    return "Headers";
  }
}

export default function () {
  return { Headers };
}
