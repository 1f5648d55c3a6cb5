// The body of a request or a response. It is whole and no stream, so it can be read more than once.

/** @param {Core} core */
export default function (core) {
  const { decode, decodeUtf8 } = core.host.native("body");
  const CONTENT = Symbol("content");

  class Body {
    /** @type {Uint8Array} */
    #bytes;
    #headers;
    #isUsed = false;

    /**
     * @param {unknown} body
     * @param {HeaderList} headers
     */
    constructor(body, headers) {
      const content = core.part("fetch").pack(body, headers);
      this.#headers = headers;
      if (typeof content !== "string") this.#bytes = content.slice();
      else if (content === "") this.#bytes = new Uint8Array();
      else this.#bytes = core.host.native("encoding").encode(content);
    }

    get [CONTENT]() {
      return this.#bytes;
    }

    set [CONTENT](bytes) {
      this.#bytes = bytes;
    }

    get #type() {
      return this.#headers.get("content-type") ?? "";
    }

    #read() {
      this.#isUsed = true;
      return this.#bytes;
    }

    get bodyUsed() {
      return this.#isUsed;
    }

    async text() {
      return decode(this.#read(), this.#type);
    }

    async json() {
      const text = decodeUtf8(this.#read());
      if (text.includes("\ufffd") && text !== decode(this.#bytes, this.#type)) {
        const mend = "JSON.parse(await response.text()) follows the character set that it declares";
        core.part("report").warn("json()", `json() reads UTF-8, and this body is not; ${mend}`);
      }
      return JSON.parse(text);
    }

    async bytes() {
      return this.#read();
    }

    async arrayBuffer() {
      return this.#read().buffer;
    }

    async blob() {
      const { Blob } = core.part("blob");
      return new Blob([this.#read()], { type: this.#type });
    }
  }

  return {
    Body,
    /**
     * The bytes, without counting as a read. Null if there are none.
     * @param {Body} body
     */
    contentOf: (body) => (body[CONTENT].length > 0 ? body[CONTENT] : null),
    /**
     * Gives it bytes that nothing else holds, which spares a copy.
     * @type {(body: Body, bytes: Uint8Array) => void}
     */
    fill(body, bytes) {
      body[CONTENT] = bytes;
    },
  };
}
