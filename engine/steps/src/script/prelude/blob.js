// `Blob` and `File`, which is how a form carries a file.

/** @typedef {{ type?: unknown, lastModified?: unknown } | null} BlobOptions */

/** @param {Core} core */
export default function (core) {
  const { encode } = core.host.native("encoding");
  const { decodeUtf8 } = core.host.native("body");
  const { viewOf } = core.part("bytes");
  const BYTES = Symbol("bytes");

  /**
   * Without the promise and the copy that a script gets.
   * @param {Blob} blob
   */
  const bytesOf = (blob) => blob[BYTES];

  /** @type {(part: unknown) => Uint8Array} */
  const toChunk = (part) => (part instanceof Blob ? bytesOf(part) : (viewOf(part) ?? encode(String(part))));

  class Blob {
    /** @type {Uint8Array} */
    #bytes;
    #type;

    /**
     * @param {Iterable<unknown>} [parts]
     * @param {BlobOptions} [options]
     */
    constructor(parts = [], options) {
      if (typeof parts !== "object" || !(Symbol.iterator in parts)) {
        throw new TypeError("a Blob is made from a list, as in new Blob([text])");
      }
      const chunks = Array.from(parts, toChunk);
      this.#bytes = new Uint8Array(chunks.reduce((size, chunk) => size + chunk.length, 0));
      let offset = 0;
      for (const chunk of chunks) {
        this.#bytes.set(chunk, offset);
        offset += chunk.length;
      }
      // It goes into a header, where a line break would start another.
      const type = String(options?.type ?? "");
      this.#type = /^[ -~]*$/.test(type) ? type.toLowerCase() : "";
    }

    get [BYTES]() {
      return this.#bytes;
    }

    get size() {
      return this.#bytes.length;
    }

    get type() {
      return this.#type;
    }

    /** @type {(start?: number, end?: number, type?: string) => Blob} */
    slice(start, end, type) {
      return new Blob([this.#bytes.subarray(start, end)], { type });
    }

    async text() {
      return decodeUtf8(this.#bytes);
    }

    async bytes() {
      return this.#bytes.slice();
    }

    async arrayBuffer() {
      return this.#bytes.slice().buffer;
    }

    get [Symbol.toStringTag]() {
      return "Blob";
    }
  }

  class File extends Blob {
    #name;
    #lastModified;

    /**
     * @param {Iterable<unknown>} parts
     * @param {unknown} name
     * @param {BlobOptions} [options]
     */
    constructor(parts, name, options) {
      super(parts, options);
      if (name === undefined) throw new TypeError("a File needs a name, as in new File([text], 'report.csv')");
      this.#name = String(name).toWellFormed();
      this.#lastModified = Number(options?.lastModified ?? Date.now());
    }

    get name() {
      return this.#name;
    }

    get lastModified() {
      return this.#lastModified;
    }

    get [Symbol.toStringTag]() {
      return "File";
    }
  }

  return { Blob, File, bytesOf };
}
