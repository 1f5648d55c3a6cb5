// `TextEncoder` and `TextDecoder`.

/** @param {number} byte */
function continuesCharacter(byte) {
  return (byte & 0xc0) === 0x80;
}

/** @param {Core} core */
export default function (core) {
  const native = core.host.native("encoding");
  const { requireView } = core.part("bytes");

  class TextEncoder {
    get encoding() {
      return "utf-8";
    }

    /** @param {unknown} [text] */
    encode(text = "") {
      return native.encode(String(text));
    }

    /**
     * @param {string} text
     * @param {Uint8Array} target
     */
    encodeInto(text, target) {
      // Each unit takes a byte at least, so no more than these can fit.
      const bytes = native.encode(String(text).slice(0, target.length + 1));
      let written = Math.min(bytes.length, target.length);
      while (continuesCharacter(bytes[written])) written--;
      const fitting = bytes.subarray(0, written);
      target.set(fitting);
      return { read: new TextDecoder("utf-8", { ignoreBOM: true }).decode(fitting).length, written };
    }

    get [Symbol.toStringTag]() {
      return "TextEncoder";
    }
  }

  class TextDecoder {
    #encoding;
    #options;
    #decode;

    /**
     * @param {unknown} [label]
     * @param {{ fatal?: unknown, ignoreBOM?: unknown } | null} [options]
     */
    constructor(label = "utf-8", options) {
      const encoding = native.encodingName(String(label));
      if (!encoding) throw new RangeError(`the encoding \`${label}\` is unknown; use one such as utf-8 or latin1`);
      this.#encoding = encoding;
      this.#options = { fatal: Boolean(options?.fatal), ignoreBOM: Boolean(options?.ignoreBOM) };
      this.#decode = native.decoder(encoding, this.#options);
    }

    get encoding() {
      return this.#encoding;
    }

    get fatal() {
      return this.#options.fatal;
    }

    get ignoreBOM() {
      return this.#options.ignoreBOM;
    }

    /**
     * @param {unknown} [input]
     * @param {{ stream?: unknown } | null} [options]
     */
    decode(input = new Uint8Array(), options) {
      const text = this.#decode(requireView(input, "what TextDecoder decodes"), !options?.stream);
      if (text === undefined) throw new TypeError(`the bytes are not valid ${this.#encoding}`);
      return text;
    }

    get [Symbol.toStringTag]() {
      return "TextDecoder";
    }
  }

  return { TextEncoder, TextDecoder };
}
