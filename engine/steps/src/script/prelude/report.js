// What the engine is told of a script's errors, and of what it should know though it goes on.

/** @param {Error} error */
function scriptLine(error) {
  const line = /[ (]script:(\d+):\d+\)?$/m.exec(String(error.stack))?.[1];
  return line ? Number(line) : null;
}

/** @param {Core} core */
export default function (core) {
  /** @type {Record<string, boolean>} */
  const warned = {};

  /**
   * @param {unknown} error
   * @returns {{ message: string, line?: number | null }}
   */
  function describe(error) {
    try {
      if (!(error instanceof Error)) return { message: `the script threw ${core.stringify(error) ?? String(error)}` };
      return { message: String(error), line: scriptLine(error) };
    } catch {
      return { message: "the script threw a value that cannot be shown" };
    }
  }

  /**
   * Writes to the step's output, once for each kind, so that a loop does not fill it.
   * @param {string} kind
   * @param {string} message
   */
  function warn(kind, message) {
    if (warned[kind]) return;
    warned[kind] = true;
    core.host.send(core.toJson({ kind: "warning", message, line: scriptLine(new Error()) }), "");
  }

  return { describe, warn };
}
