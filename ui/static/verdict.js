// Decides from a topology's figures whether it is keeping up.
import { percent, plural, rate, span } from './format.js';

/** @type {Record<string, string>} */
const troubles = { 'cannot-open': 'cannot open', waiting: 'is waiting for the outside world', restarting: 'is restarting', failing: 'keeps failing' };
/** A lag of less than this many seconds of input is only what is on its way. Until a file's first record is read, their size is a guess. */
const [slack, recordBytes] = [2, 256];

/** Says what is wrong with some of a component's tasks, if anything. @param {ComponentFigures} component */
export const troubleOf = (component) => Object.keys(component.states ?? {}).map((state) => troubles[state]).find(Boolean);

/** Counts the tasks that have no worker, or a silent one. @param {ComponentFigures} component */
export const absentOf = ({ system, tasks, states }) => (system ? 0 : Math.max(0, tasks - Object.values(states ?? {}).reduce((sum, n) => sum + n, 0)));

/** A worker's first heartbeats may come before its tasks do. @param {WorkerFigures[]} workers */
export const isStarting = (workers) => workers.every((w) => w.reporting) && workers.some((w) => w.uptime_ns < 3e9);

/** @param {Figures} figures */
const spoutsOf = ({ components }) => components.filter((c) => c.kind === 'spout');
/** @param {Figures} figures */
export const intakeOf = (figures) => spoutsOf(figures).reduce((sum, c) => sum + c.now.emitted, 0);
/** A spout that mostly waits for the rest of the topology. @param {Figures} figures */
export const heldOf = (figures) => spoutsOf(figures).find((c) => c.now.held_back >= 0.8);

/** @param {Current} now */
export const backlog = ({ lag: behind }) => (behind ? behind.records || behind.bytes / recordBytes : 0);

/** @param {Current} now */
function undone(now) {
  const { unknown, time_ns: time = 0 } = now.lag ?? {};
  return `${unknown ? 'at least ' : ''}${plural(Math.ceil(backlog(now)), 'record')}${time >= 1e9 ? `, or ${span(time / 1e6)} of work` : ''}`;
}

/**
 * 1 if the lag has grown at each of the last steps, -1 if it has shrunk, 0 if it has only lasted, and undefined if it is too small to matter.
 * A lag has no trend while no spout knows its own, or while the last steps are from before an activation.
 * @param {Figures} figures @param {Point[]} points
 */
export function trendOf(figures, points) {
  if (figures.settling || spoutsOf(figures).every((c) => c.now.lag?.unknown)) return undefined;
  const [lags, least] = [points.slice(-4).map(backlog), slack * intakeOf(figures)];
  const steps = lags.slice(1).map((value, i) => Math.sign(value - lags[i]));
  if (steps.length < 2 || backlog(figures.now) <= least) return undefined;
  if (steps[0] && steps.every((step) => step === steps[0])) return steps[0];
  return lags.every((value) => value > least) ? 0 : undefined;
}

/** @typedef {[tone: Tone, headline: string, reason: string]} Verdict */

/** @param {Figures} figures @returns {Verdict | undefined} */
function fitnessOf({ status, workers, now, bottleneck, components }) {
  const silent = workers.filter((worker) => !worker.reporting).length;
  const [absent, troubled] = [components.find(absentOf), components.find(troubleOf)];
  const slowest = components.find((c) => c.id === bottleneck?.component);
  if (status === 'inactive') return ['calm', 'Inactive', 'Its spouts emit nothing until it is activated.'];
  if (status !== 'active') return ['calm', status[0].toUpperCase() + status.slice(1), `The topology is ${status}.`];
  if (workers.length === 0) return ['bad', 'Not running', 'No node can take its tasks.'];
  if (silent) return ['bad', 'Not reporting', `Nothing is heard of ${silent} of its ${plural(workers.length, 'worker')}.`];
  if (absent && isStarting(workers)) return ['calm', 'Starting', 'Its workers have yet to report on all their tasks.'];
  if (absent) return ['bad', 'Partly running', `${absent.id} has ${plural(absentOf(absent), 'task')} that no worker runs.`];
  if (troubled) return ['bad', 'In trouble', `${troubled.id} ${troubleOf(troubled)}.`];
  if (slowest && !slowest.now.executed) return ['bad', 'Stalled', `${slowest.id} is at work, but has finished nothing in ten seconds.`];
  if (now.failed > now.acked) return ['bad', 'Failing', `More tuples fail than finish: ${rate(now.failed)}.`];
  return undefined;
}

/** @param {Figures} figures @param {Point[]} recent the history of the last ten minutes @returns {Verdict} */
function paceOf(figures, recent) {
  const { now, bottleneck } = figures;
  const [trend, held, moving] = [trendOf(figures, recent), heldOf(figures), now.emitted || now.executed || now.acked];
  if (trend === 1) return ['bad', 'Falling behind', `Input comes faster than it is processed, so the lag has grown to ${undone(now)}.`];
  if (!moving && now.pending) return ['warn', 'Waiting', `${plural(now.pending, 'tuple')} in flight, and none has moved lately.`];
  if (!moving && backlog(now)) return ['warn', 'Waiting', `Its lag is ${undone(now)}, but nothing is emitted.`];
  if (trend !== undefined && now.lag?.stalled) return ['bad', 'Stalled', `Its lag is ${undone(now)}, and none was finished in ten seconds.`];
  if (trend === -1) return ['warn', 'Catching up', `Its lag has shrunk to ${undone(now)}.`];
  if (trend === 0) return ['warn', 'Behind', `Its lag is ${undone(now)}, and neither grows nor shrinks steadily.`];
  if (bottleneck) return ['warn', 'At its limit', `It cannot go much faster than ${bottleneck.component} does now.`];
  if (held) return ['warn', 'Held back', `${held.id} waits ${percent(held.now.held_back)} of the time for acks, for a commit or for room.`];
  if (figures.settling) return ['calm', 'Measuring', 'It has run for under ten seconds.'];
  return moving ? ['good', 'Keeping up', 'No bolt is holding the spouts back.'] : ['good', 'Idle', 'Its spouts have had nothing to emit lately.'];
}

/** @param {Figures} figures @param {Point[]} recent */
export const verdictOf = (figures, recent) => fitnessOf(figures) ?? paceOf(figures, recent);
