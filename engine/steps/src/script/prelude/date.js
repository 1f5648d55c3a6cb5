// Mends how `Date` turns a local time into an instant. QuickJS looks up the zone's offset as if the local time were
// UTC, which is wrong for some hours around a clock change. Its way back, from an instant to a local time, is right.

const BuiltIn = Date;
const { parse: parseBuiltIn, UTC } = BuiltIn;
const { getTime, getTimezoneOffset, setTime } = BuiltIn.prototype;

const MINUTE = 60_000;
const DAY = 86_400_000;
const LAST_INSTANT = 8.64e15;
const UNITS = /** @type {const} */ (["FullYear", "Month", "Date", "Hours", "Minutes", "Seconds", "Milliseconds"]);
const ISO_LOCAL_TIME = /^([+-]\d{6}|\d{4})(-\d\d){0,2}T[\d:.,]+$/;
/** Such a date is in UTC, unless it names an offset. */
const ISO_DATE = /^([+-]\d{6}|\d{4})(-\d\d){0,2}([+-]\d\d:?\d\d)?$/;

/**
 * How many milliseconds the local clocks are ahead of UTC.
 * @param {number} instant
 */
function offsetAt(instant) {
  const inRange = Math.min(Math.max(instant, -LAST_INSTANT), LAST_INSTANT);
  return -getTimezoneOffset.call(new BuiltIn(inRange)) * MINUTE;
}

/**
 * A time that a change skips or repeats is read with the offset before the change, as ECMAScript asks.
 * @param {number} wall A local time, counted as if it were UTC.
 */
function instantOf(wall) {
  const before = offsetAt(wall - DAY);
  if (offsetAt(wall - before) === before) return wall - before;
  const after = offsetAt(wall + DAY);
  return offsetAt(wall - after) === after ? wall - after : wall - before;
}

/**
 * The local time that a text names, or NaN if it has a zone.
 * @param {string} text
 */
function wallTimeIn(text) {
  if (ISO_LOCAL_TIME.test(text)) return parseBuiltIn(`${text}Z`);
  if (ISO_DATE.test(text)) return NaN;
  // In the other forms the last zone counts, so one in front matters only to a text that has none.
  const wall = parseBuiltIn(`UTC ${text}`);
  return wall === parseBuiltIn(`EST ${text}`) ? NaN : wall;
}

/** @param {unknown} given */
function parse(given) {
  const text = `${given}`;
  const instant = parseBuiltIn(text);
  if (Number.isNaN(instant) || offsetAt(instant - DAY) === offsetAt(instant + DAY)) return instant;
  const wall = wallTimeIn(text);
  return Number.isNaN(wall) ? instant : instantOf(wall);
}

/**
 * Whether the constructor parses it. It does so with a list too, such as what `match` gives.
 * @param {any} value
 */
function isText(value) {
  if (typeof value !== "object" || value === null) return typeof value === "string";
  return !(Symbol.toPrimitive in value) && ["string", "object"].includes(typeof value.valueOf?.());
}

/**
 * The constructor's arguments, with an instant in place of a local time.
 * @param {unknown[]} given
 */
function withInstant(given) {
  if (given.length > 1) return [instantOf(Reflect.apply(UTC, undefined, given))];
  return isText(given[0]) ? [parse(given[0])] : given;
}

/**
 * @param {string} name
 * @param {Function} setInUtc
 */
function replaceSetter(name, setInUtc) {
  /**
   * @this {Date}
   * @param {unknown[]} given
   */
  function setter(...given) {
    const instant = getTime.call(this);
    const wall = new BuiltIn(instant + offsetAt(instant));
    return setTime.call(this, instantOf(setInUtc.apply(wall, given)));
  }
  Reflect.set(BuiltIn.prototype, name, setter);
}

/**
 * The old `setYear` has no twin for UTC.
 * @this {Date}
 * @param {unknown} given
 */
function setYearInUtc(given) {
  const year = Math.trunc(Number(given));
  return this.setUTCFullYear(year >= 0 && year < 100 ? year + 1900 : year);
}

export default function () {
  for (const unit of UNITS) replaceSetter(`set${unit}`, BuiltIn.prototype[`setUTC${unit}`]);
  replaceSetter("setYear", setYearInUtc);
  BuiltIn.parse = parse;
  const Mended = new Proxy(BuiltIn, {
    construct: (target, given, newTarget) => Reflect.construct(target, withInstant(given), newTarget),
  });
  BuiltIn.prototype.constructor = Mended;
  globalThis.Date = Mended;
  return {};
}
