// Decides from a topology's figures whether it is keeping up.
import { lag, plural, rate } from './format.js';

/** @type {Record<string, string>} */
const troubles = { 'cannot-open': 'cannot open', waiting: 'is waiting for the outside world', restarting: 'is restarting', failing: 'keeps failing' };

/** Says what is wrong with some of a component's tasks, if anything. @param {ComponentFigures} component */
export const troubleOf = (component) => Object.keys(component.states ?? {}).map((state) => troubles[state]).find(Boolean);

/** @param {Current} now */
const backlog = (now) => (now.lag ? now.lag.bytes + now.lag.records : 0);

/** 1 if the lag has grown at each of the last steps, -1 if it has shrunk, and else 0. @param {Point[]} points */
function trendOf(points) {
  const lags = points.slice(-4).map(backlog);
  const steps = lags.slice(1).map((value, i) => Math.sign(value - lags[i]));
  return steps.length >= 2 && steps.every((step) => step === steps[0]) ? steps[0] : 0;
}

/**
 * @param {Overview & {components?: ComponentFigures[]}} topology
 * @param {Point[]} recent the history of the last ten minutes
 * @returns {[tone: Tone, headline: string, reason: string]}
 */
export function verdictOf({ status, workers, now, bottleneck, components = [] }, recent) {
  const silent = workers.filter((worker) => !worker.reporting).length;
  const troubled = components.find(troubleOf);
  const trend = trendOf(recent);
  if (status === 'inactive') return ['calm', 'Inactive', 'Its spouts emit nothing until it is activated.'];
  if (status !== 'active') return ['calm', status[0].toUpperCase() + status.slice(1), `The topology is ${status}.`];
  if (workers.length === 0) return ['bad', 'Not running', 'No node can take its tasks.'];
  if (silent) return ['bad', 'Not reporting', `Nothing is heard of ${silent} of its ${plural(workers.length, 'worker')}.`];
  if (troubled) return ['bad', 'In trouble', `${troubled.id} ${troubleOf(troubled)}.`];
  if (now.failed > now.acked) return ['bad', 'Failing', `More tuples fail than finish: ${rate(now.failed)}.`];
  if (trend > 0) return ['bad', 'Falling behind', 'Input comes faster than it is processed, so the lag grows.'];
  if (trend < 0 && backlog(now)) return ['warn', 'Catching up', 'It is behind its sources, but the lag shrinks.'];
  if (bottleneck) return ['warn', 'At its limit', `It cannot go much faster than ${bottleneck.component} does now.`];
  if (now.pending && !now.acked && !now.executed) return ['warn', 'Waiting', `${plural(now.pending, 'tuple')} in flight, and none has moved lately.`];
  if (now.emitted || now.executed) return ['good', 'Keeping up', 'No bolt is holding the spouts back.'];
  if (backlog(now)) return ['warn', 'Waiting', `Its sources are ${lag(now.lag)} ahead, but nothing is emitted.`];
  return ['good', 'Idle', 'Its spouts have had nothing to emit lately.'];
}
