// `structuredClone`. QuickJS's own serializer refuses getters and errors, and `context.steps` is made of getters.

const ERRORS = [EvalError, RangeError, ReferenceError, SyntaxError, TypeError, URIError];
const BOXES = [Boolean, Number, String, BigInt];

/** @param {unknown} value */
function tagOf(value) {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

/** @param {string} what */
function refusal(what) {
  return new DOMException(`${what} cannot be cloned`, "DataCloneError");
}

/**
 * Not by assignment, which would take `__proto__` for the prototype.
 * @param {object} target
 * @param {string} key
 * @param {unknown} value
 * @param {{ enumerable: boolean }} kind
 */
function define(target, key, value, { enumerable }) {
  Object.defineProperty(target, key, { value, enumerable, writable: true, configurable: true });
}

/** One call's copying. What it meets twice it copies once, which also ends a cycle. */
class Cloner {
  /** @type {Map<object, unknown>} */
  #copies = new Map();

  /**
   * @param {any} value
   * @returns {any}
   */
  clone(value) {
    if (typeof value === "function" || typeof value === "symbol") throw refusal(`a ${typeof value}`);
    if (typeof value !== "object" || value === null) return value;
    if (this.#copies.has(value)) return this.#copies.get(value);
    const copy = this.#emptyCopy(value);
    this.#copies.set(value, copy);
    this.#fill(copy, value);
    return copy;
  }

  /**
   * All of the value but the other values in it.
   * @param {any} value
   * @returns {object}
   */
  #emptyCopy(value) {
    if (Array.isArray(value)) return new Array(value.length);
    if (value instanceof Map) return new Map();
    if (value instanceof Set) return new Set();
    if (value instanceof Date) return new Date(value.getTime());
    if (value instanceof RegExp) return new RegExp(value.source, value.flags);
    if (value instanceof ArrayBuffer) return value.slice(0);
    if (value instanceof DataView) return new DataView(this.clone(value.buffer), value.byteOffset, value.byteLength);
    if (ArrayBuffer.isView(value)) {
      const TypedArray = Reflect.get(globalThis, tagOf(value));
      return new TypedArray(this.clone(value.buffer), value.byteOffset, /** @type {Uint8Array} */ (value).length);
    }
    if (value instanceof DOMException) return new DOMException(value.message, value.name);
    if (value instanceof Error) return new (ERRORS.find((kind) => kind.name === value.name) ?? Error)(value.message);
    if (BOXES.some((kind) => value instanceof kind)) return Object(value.valueOf());
    // What has another tag, as a promise or a `URL` does, holds its content out of reach.
    if (tagOf(value) !== "Object") throw refusal(`a ${tagOf(value)}`);
    return {};
  }

  /**
   * @param {object} copy
   * @param {any} value
   */
  #fill(copy, value) {
    if (copy instanceof Map) {
      for (const [key, item] of value) copy.set(this.clone(key), this.clone(item));
    } else if (copy instanceof Set) {
      for (const item of value) copy.add(this.clone(item));
    } else if (copy instanceof Error) {
      define(copy, "stack", value.stack, { enumerable: false });
      if (Object.hasOwn(value, "cause")) define(copy, "cause", this.clone(value.cause), { enumerable: false });
    } else if (Array.isArray(copy) || tagOf(copy) === "Object") {
      for (const key of Object.keys(value)) define(copy, key, this.clone(value[key]), { enumerable: true });
    }
  }
}

/**
 * @param {unknown} value
 * @param {{ transfer?: Iterable<unknown> } | null} [options]
 */
function structuredClone(value, options) {
  const buffers = [...(options?.transfer ?? [])].map((buffer) => {
    if (buffer instanceof ArrayBuffer && !buffer.detached) return buffer;
    throw new DOMException("`transfer` takes only ArrayBuffers that are not detached", "DataCloneError");
  });
  const copy = new Cloner().clone(value);
  for (const buffer of buffers) buffer.transfer(0);
  return copy;
}

export default function () {
  return { structuredClone };
}
