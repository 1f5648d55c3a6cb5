// `FormData`, and the multipart body that it is sent as.

/** @import { EntryList } from "./entries.js" */
/** @typedef {InstanceType<Parts["blob"]["File"]>} FormFile */

/** @param {string} text */
function withCrLf(text) {
  return text.replace(/\r\n|\r|\n/g, "\r\n");
}

/** @param {string} name */
function quote(name) {
  return `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
}

/** @param {Core} core */
export default function (core) {
  const { EntryList } = core.part("entries");
  const { Blob, File, bytesOf } = core.part("blob");

  /**
   * @param {unknown} value
   * @param {unknown} fileName
   * @returns {string | FormFile}
   */
  function toValue(value, fileName) {
    if (value instanceof File && fileName === undefined) return value;
    if (value instanceof Blob) return new File([value], fileName ?? "blob", { type: value.type });
    if (fileName !== undefined) throw new TypeError("a value with a file name must be a Blob, as in new Blob([text])");
    return String(value).toWellFormed();
  }

  /** @extends {EntryList<string | FormFile>} */
  class FormData extends EntryList {
    /** @param {unknown} [given] */
    constructor(given) {
      if (given !== undefined) throw new TypeError("a FormData begins empty; add to it with `append`");
      super({ entries: [], isChanged: false, toValue });
    }

    get [Symbol.toStringTag]() {
      return "FormData";
    }
  }

  /**
   * @param {FormData} form
   * @returns {Payload}
   */
  function toMultipart(form) {
    // Random, so that no value can hold it.
    const boundary = `downbeat-${core.host.native("crypto").random(16).toHex()}`;
    const parts = [];
    for (const [name, value] of form) {
      parts.push(`--${boundary}\r\nContent-Disposition: form-data; name=${quote(withCrLf(name))}`);
      if (typeof value === "string") {
        parts.push("\r\n\r\n", withCrLf(value), "\r\n");
      } else {
        const type = value.type || "application/octet-stream";
        parts.push(`; filename=${quote(value.name)}\r\nContent-Type: ${type}\r\n\r\n`, value, "\r\n");
      }
    }
    parts.push(`--${boundary}--\r\n`);
    return { content: bytesOf(new Blob(parts)), type: `multipart/form-data; boundary=${boundary}` };
  }

  return { FormData, toMultipart };
}
