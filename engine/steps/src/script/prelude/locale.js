// Wraps `toLocaleString` and its kin, whose locale and options QuickJS drops. A date's `timeZone` is followed. The
// rest would need the locale data of `Intl`, so it is ignored with a warning.

/** @typedef {{ name: string, builtIn: Function, target: any, given: any[] }} LocaleCall */

/**
 * Sends the calls that have a locale or options to `answer`.
 * @param {Record<string, any>} prototype
 * @param {string} name
 * @param {(call: LocaleCall) => unknown} answer
 */
function wrap(prototype, name, answer) {
  const builtIn = prototype[name];
  const argumentsRead = builtIn.length;
  /**
   * @this {unknown}
   * @param {unknown[]} given
   */
  function method(...given) {
    if (given.length <= argumentsRead) return builtIn.apply(this, given);
    return answer({ name, builtIn, target: this, given });
  }
  Object.defineProperty(prototype, name, { value: method, writable: true, configurable: true });
}

/**
 * @param {number} number
 * @param {number} [digits]
 */
function pad(number, digits = 2) {
  return (number < 0 ? "-" : "") + String(Math.abs(number)).padStart(digits, "0");
}

/**
 * Writes a date as QuickJS's method of that name does.
 * @param {string} name
 * @param {Date} wall Its UTC fields are what the zone's clocks show.
 */
function writeDate(name, wall) {
  const day = `${pad(wall.getUTCMonth() + 1)}/${pad(wall.getUTCDate())}/${pad(wall.getUTCFullYear(), 4)}`;
  if (name === "toLocaleDateString") return day;
  const hour = wall.getUTCHours();
  const clock = `${pad(hour % 12 || 12)}:${pad(wall.getUTCMinutes())}:${pad(wall.getUTCSeconds())}`;
  const time = `${clock} ${hour < 12 ? "AM" : "PM"}`;
  return name === "toLocaleTimeString" ? time : `${day}, ${time}`;
}

/**
 * Names what a call asks for and does not get.
 * @param {unknown} locale
 * @param {unknown} options
 */
function ignoredIn(locale, options) {
  const ignored = [];
  const isDefault = locale === undefined || (Array.isArray(locale) && locale.length === 0);
  if (!isDefault) ignored.push("its locale");
  for (const [name, value] of Object.entries(options ?? {})) {
    if (name !== "timeZone" && value !== undefined) ignored.push(`\`${name}\``);
  }
  return ignored;
}

/** @param {Core} core */
export default function (core) {
  const zones = core.host.native("zone");

  /**
   * @param {string} method
   * @param {string[]} ignored
   * @param {string} instead
   */
  function warn(method, ignored, instead) {
    if (ignored.length === 0) return;
    core.part("report").warn(method, `${method} ignores ${ignored.join(", ")}: scripts have no Intl, so ${instead}`);
  }

  /**
   * @param {number} instant
   * @param {string} zone
   */
  function wallTime(instant, zone) {
    const offset = zones.offsetSeconds(zone, instant);
    if (offset === undefined) throw new RangeError(`Invalid time zone specified: ${zone}; ${zones.hint(zone)}`);
    const wall = new Date(instant + offset * 1000);
    if (Number.isNaN(wall.getTime())) throw new RangeError(`in ${zone}, this date is past the range of Date`);
    return wall;
  }

  /** @type {Record<"date" | "number" | "list" | "order" | "letterCase", (call: LocaleCall) => unknown>} */
  const kinds = {
    date({ name, builtIn, target, given: [locale, options] }) {
      const instant = Date.prototype.getTime.call(target);
      const zone = options?.timeZone;
      const isLocal = zone === undefined || Number.isNaN(instant);
      const text = isLocal ? builtIn.call(target) : writeDate(name, wallTime(instant, String(zone)));
      const example = writeDate(name, new Date("2027-01-31T21:05:00Z"));
      warn(`a date's ${name}`, ignoredIn(locale, options), `it always has the form ${example}`);
      return text;
    },

    number({ name, builtIn, target, given: [locale, options] }) {
      warn(`a number's ${name}`, ignoredIn(locale, options), "it gives what toString does; toFixed can round");
      return builtIn.call(target);
    },

    /** Each item gets the arguments, and answers for them. */
    list({ target, given: [locale, options] }) {
      const texts = [];
      for (let index = 0; index < target.length; index++) {
        texts.push(String(target[index]?.toLocaleString(locale, options) ?? ""));
      }
      return texts.join(",");
    },

    order({ name, builtIn, target, given: [other, locale, options] }) {
      warn(name, ignoredIn(locale, options), "it orders by code point: Z before a, and 10 before 9");
      return builtIn.call(target, other);
    },

    letterCase({ name, builtIn, target, given: [locale] }) {
      warn(name, ignoredIn(locale, undefined), "no language has rules of its own");
      return builtIn.call(target);
    },
  };

  wrap(Date.prototype, "toLocaleString", kinds.date);
  wrap(Date.prototype, "toLocaleDateString", kinds.date);
  wrap(Date.prototype, "toLocaleTimeString", kinds.date);
  wrap(Number.prototype, "toLocaleString", kinds.number);
  wrap(BigInt.prototype, "toLocaleString", kinds.number);
  wrap(Array.prototype, "toLocaleString", kinds.list);
  wrap(Object.getPrototypeOf(Uint8Array.prototype), "toLocaleString", kinds.list);
  wrap(String.prototype, "localeCompare", kinds.order);
  wrap(String.prototype, "toLocaleLowerCase", kinds.letterCase);
  wrap(String.prototype, "toLocaleUpperCase", kinds.letterCase);
  return {};
}
