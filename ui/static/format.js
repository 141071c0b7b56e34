// Numbers and times as people read them.

const exact = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });
const none = '–';

/** @param {number} n */
export const count = (n) => exact.format(n);
/** @param {number} n */
export const compact = (n) => short.format(n < 10 ? Number(n.toPrecision(2)) : n);
/** @param {number} n */
export const rate = (n) => `${compact(n)}/s`;
/** @param {number} share */
export const percent = (share) => `${Math.round(share * 100)}%`;
/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

/** @param {string} clause */
export const sentence = (clause) => `${clause[0].toUpperCase()}${clause.slice(1)}.`;

/** @param {number} n @param {[number, string][]} units from the smallest */
function scaled(n, units) {
  const [size, unit] = units.findLast(([least]) => n >= least) ?? units[0];
  return `${Number((n / size).toPrecision(3))} ${unit}`;
}

/** @param {number | undefined} ns */
export const duration = (ns) =>
  ns ? scaled(ns, [[1, 'ns'], [1e3, 'µs'], [1e6, 'ms'], [1e9, 's'], [6e10, 'min'], [3.6e12, 'h'], [8.64e13, 'd']]) : none;
/** @param {number} n */
export const bytes = (n) => scaled(n, [[1, 'B'], [2 ** 10, 'KiB'], [2 ** 20, 'MiB'], [2 ** 30, 'GiB'], [2 ** 40, 'TiB']]);
/** @param {number} n */
export const cores = (n) => `${Number(n.toFixed(2))} ${n === 1 ? 'core' : 'cores'}`;

/** It reads as in `gale top`. @param {Lag | undefined} behind */
export function lag(behind) {
  if (!behind) return none;
  if (behind.unknown) return 'unknown';
  if (!behind.records && behind.bytes) return bytes(behind.bytes);
  return count(behind.records) + (behind.stalled ? ' (stalled)' : behind.time_ns >= 1e9 ? ` (${span(behind.time_ns / 1e6)})` : '');
}

/** A present figure of tasks that are not reporting would read as 0. @template T @param {Current} now @param {T} shown */
export const ifReporting = (now, shown) => (now.silent ? 'unknown' : shown);

/** @param {number} ms */
export function span(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  if (s < 120) return `${s} s`;
  if (s < 7200) return `${Math.floor(s / 60)} min`;
  return s < 172800 ? `${Math.floor(s / 3600)} h` : `${Math.floor(s / 86400)} days`;
}

/** @param {string} time */
export const since = (time) => span(Date.now() - Date.parse(time));

const ofDay = new Intl.DateTimeFormat('en-GB', { timeStyle: 'medium' });
const ofYear = new Intl.DateTimeFormat('en-GB', { dateStyle: 'medium', timeStyle: 'medium' });

/** The date is left out if it is today's. @param {string | number | undefined} time */
export function clock(time) {
  if (!time) return none;
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? ofDay : ofYear).format(date);
}
