// Binary data, in whichever wrapping a script has it.

/**
 * The same memory, not a copy. Gives null for what is not binary.
 * @param {unknown} value
 * @returns {Uint8Array | null}
 */
function viewOf(value) {
  if (value instanceof ArrayBuffer) return new Uint8Array(value);
  if (ArrayBuffer.isView(value)) return new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return null;
}

/**
 * @param {unknown} value
 * @param {string} what How an error names it.
 */
function requireView(value, what) {
  const view = viewOf(value);
  if (view) return view;
  throw new TypeError(`${what} must be an ArrayBuffer or a typed array; for text, use new TextEncoder().encode(text)`);
}

export default function () {
  return { viewOf, requireView };
}
