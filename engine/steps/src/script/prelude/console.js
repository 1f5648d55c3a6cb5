// `console`. Text is never shortened here, since part of a secret would escape masking.

const DEPTH = 8;

/**
 * Like JSON, but it shows what JSON would drop or refuse.
 * @param {unknown} value
 * @param {unknown[]} parents
 * @returns {string}
 */
function show(value, parents) {
  if (typeof value === "string") return parents.length > 0 ? JSON.stringify(value) : value;
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return `[function ${value.name}]`;
  if (typeof value !== "object" || value === null || value instanceof Error || value instanceof RegExp) {
    return String(value);
  }
  if (value instanceof Date) return value.toJSON() ?? "Invalid Date";
  if (Object.prototype.toString.call(value) === "[object URL]") return show(String(value), parents);
  if (parents.includes(value)) return "[circular]";
  if (parents.length >= DEPTH) return "[…]";

  /** @param {unknown} item */
  const inner = (item) => show(item, [...parents, value]);
  if (Symbol.iterator in value && !("next" in value)) {
    const items = Array.from(/** @type {Iterable<unknown>} */ (value), inner).join(", ");
    return Array.isArray(value) ? `[${items}]` : `${value.constructor.name} [${items}]`;
  }
  const entries = Object.entries(value).map(([key, item]) => `${JSON.stringify(key)}: ${inner(item)}`);
  return `{${entries.join(", ")}}`;
}

/** @param {unknown[]} values */
function format(values) {
  if (typeof values[0] === "string" && values.length > 1) {
    values[0] = values[0].replace(/%[sdifoOj%]/g, (mark) => {
      if (mark === "%%") return "%";
      return values.length > 1 ? show(values.splice(1, 1)[0], []) : mark;
    });
  }
  return values.map((value) => show(value, [])).join(" ");
}

/** @param {Core} core */
export default function ({ host }) {
  const { print } = host.native("console");
  /** @type {(stream: "stdout" | "stderr") => (...values: unknown[]) => void} */
  const printer =
    (stream) =>
    (...values) =>
      print(stream, `${format(values)}\n`);
  const [out, err] = [printer("stdout"), printer("stderr")];
  return { console: { log: out, info: out, debug: out, dir: out, table: out, warn: err, error: err, trace: err } };
}
