// What the cases of `tests/cases/web.jsonl` may use. It runs in Node as it does in a script.

/** @param {URL} url */
const parts = (url) =>
  "href origin protocol username password host hostname port pathname search hash".split(" ").map((name) => url[name]);

/** @param {string} text */
const utf8 = (text) => new TextEncoder().encode(text);

/** @param {ArrayBuffer} buffer */
const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");

/** @type {(secret: string, hash: unknown, usages?: string[]) => Promise<CryptoKey>} */
const hmacKey = (secret, hash, usages = ["sign", "verify"]) =>
  crypto.subtle.importKey("raw", utf8(secret), { name: "HMAC", hash }, false, usages);

/**
 * A date's fields, without the padding in which Node and QuickJS differ.
 * @param {string} text
 */
const numbers = (text) => text.match(/\d+|AM|PM/g).map((field) => field.replace(/^0(?=\d)/, "")).join(" ");

/** @param {() => Promise<unknown>} run */
const outcome = (run) => run().then((value) => ({ value }), (error) => ({ throws: error.name }));
