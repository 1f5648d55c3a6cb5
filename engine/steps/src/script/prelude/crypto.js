// `crypto`: random values, digests and HMAC.

/** @typedef {string | { name?: unknown, hash?: Algorithm, length?: number } | undefined} Algorithm */

const HASHES = ["SHA-1", "SHA-256", "SHA-384", "SHA-512"];
const USAGES = ["sign", "verify"];
/** The standard's limit for one call. */
const RANDOM_BYTES = 65536;

/**
 * An algorithm's name as the standard spells it.
 * @param {Algorithm} algorithm
 * @param {string[]} supported
 */
function nameOf(algorithm, supported) {
  const name = typeof algorithm === "object" ? algorithm?.name : algorithm;
  const accepted = `use ${supported.join(", ")}`;
  if (name === undefined) throw new TypeError(`an algorithm's name is missing; ${accepted}`);
  const known = String(name).toUpperCase();
  if (supported.includes(known)) return known;
  throw new DOMException(`the algorithm \`${name}\` is not supported here; ${accepted}`, "NotSupportedError");
}

/** @param {Core} core */
export default function (core) {
  const native = core.host.native("crypto");
  const { requireView } = core.part("bytes");
  /** @type {WeakMap<object, { hash: string, secret: Uint8Array, usages: string[] }>} Kept out of what is printed. */
  const keys = new WeakMap();

  /**
   * @param {Algorithm} algorithm
   * @param {object} key
   * @param {string} usage
   */
  function openKey(algorithm, key, usage) {
    nameOf(algorithm, ["HMAC"]);
    const known = keys.get(key);
    if (!known) throw new TypeError("the key must come from `await crypto.subtle.importKey(…)`");
    if (known.usages.includes(usage)) return known;
    throw new DOMException(`the key was not imported with the usage \`${usage}\``, "InvalidAccessError");
  }

  const subtle = {
    /** @type {(algorithm: Algorithm, data: unknown) => Promise<ArrayBufferLike>} */
    async digest(algorithm, data) {
      return native.digest(nameOf(algorithm, HASHES), requireView(data, "the data")).buffer;
    },

    /**
     * @param {unknown} format
     * @param {unknown} data
     * @param {Algorithm} algorithm
     * @param {unknown} extractable
     * @param {Iterable<string>} givenUsages
     */
    async importKey(format, data, algorithm, extractable, givenUsages) {
      const name = nameOf(algorithm, ["HMAC"]);
      if (format !== "raw") throw new DOMException("a key's format must be `raw`", "NotSupportedError");
      const { hash: givenHash, length: givenLength } = typeof algorithm === "object" ? algorithm : {};
      const hash = nameOf(givenHash, HASHES);
      const secret = requireView(data, "the key").slice();
      const length = secret.length * 8;
      if (length === 0) throw new DOMException("the key is empty", "DataError");
      if ((givenLength ?? length) !== length) throw new DOMException(`the key's \`length\` is ${length}`, "DataError");
      const usages = [...new Set(givenUsages)];
      if (usages.length === 0 || !usages.every((usage) => USAGES.includes(usage))) {
        throw new DOMException("a key's usages must be a list of `sign`, `verify` or both", "SyntaxError");
      }

      const key = Object.freeze({
        type: "secret",
        extractable: Boolean(extractable),
        algorithm: { name, hash: { name: hash }, length },
        usages: [...usages],
        [Symbol.toStringTag]: "CryptoKey",
      });
      keys.set(key, { hash, secret, usages });
      return key;
    },

    /** @type {(algorithm: Algorithm, key: object, data: unknown) => Promise<ArrayBufferLike>} */
    async sign(algorithm, key, data) {
      const { hash, secret } = openKey(algorithm, key, "sign");
      return native.sign(hash, secret, requireView(data, "the data")).buffer;
    },

    /** @type {(algorithm: Algorithm, key: object, signature: unknown, data: unknown) => Promise<boolean>} */
    async verify(algorithm, key, signature, data) {
      const { hash, secret } = openKey(algorithm, key, "verify");
      return native.verify(hash, secret, requireView(data, "the data"), requireView(signature, "the signature"));
    },
  };

  /** @param {any} array */
  function getRandomValues(array) {
    if (!/^(Big)?(Int|Uint)\d+(Clamped)?Array$/.test(array?.[Symbol.toStringTag])) {
      throw new DOMException("getRandomValues needs a typed array of whole numbers", "TypeMismatchError");
    }
    const bytes = requireView(array, "the array");
    if (bytes.length > RANDOM_BYTES) {
      throw new DOMException(`getRandomValues gives up to ${RANDOM_BYTES} bytes at a time`, "QuotaExceededError");
    }
    bytes.set(native.random(bytes.length));
    return array;
  }

  function randomUUID() {
    const bytes = native.random(16);
    // These bits say that it is a random UUID: version 4, variant 1.
    bytes[6] = (bytes[6] & 0x0f) | 0x40;
    bytes[8] = (bytes[8] & 0x3f) | 0x80;
    return bytes.toHex().replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
  }

  return { crypto: { getRandomValues, randomUUID, subtle } };
}
