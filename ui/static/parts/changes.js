// What has changed a topology while it ran: deploys, and the decisions of an automatic parallelism.
import { componentLink } from '../address.js';
import { topologyPath } from '../api.js';
import { clock, plural, rate, sentence } from '../format.js';
import { seesStatus, usePoll } from '../live.js';
import { html } from '../view.js';
import { Card, Warnings } from './basics.js';
import { numbers, table } from './table.js';

/**
 * The changes as marks for the charts, oldest first.
 * @param {string} name @param {Session} session @param {Status | undefined} status @param {string} [component] leaves out the others' decisions
 * @returns {Mark[]}
 */
export function useMarks(name, session, status, component) {
  /** @type {Timeline | undefined} */
  const timeline = usePoll(seesStatus(session) && topologyPath(name, 'timeline'), { every: 5000 }).data;
  const deploys = (timeline?.versions ?? []).map(({ time, version, outcome, rolls_back_to: to }) => ({
    time, kind: 'deploy', label: `v${version}`, text: `version ${version}${to ? `, a rollback to ${to}` : ''}${outcome === 'failed' ? ', which failed' : ''}`,
  }));
  const rescales = (status?.autoscaling?.changes ?? []).filter((c) => !component || c.component === component).map((c) => ({
    time: c.time, kind: 'rescale', label: `×${c.to}`, text: `${c.component} from ${c.from} to ${plural(c.to, 'executor')}`,
  }));
  return [...deploys, ...rescales].sort((a, b) => Date.parse(a.time) - Date.parse(b.time));
}

/** @param {{name: string, status?: Status, component?: string}} props */
export function Autoscaling({ name, status, component }) {
  const auto = status?.autoscaling;
  const sized = auto?.components.filter((c) => !component || c.id === component) ?? [];
  if (!auto || sized.length === 0) return null;
  const changes = (auto.changes ?? []).filter((c) => !component || c.component === component).toReversed();
  return html`
    <${Warnings} of=${[auto.failure && `Of the automatic parallelism, ${auto.failure}`, ...sized.map((c) => c.left_alone && `${c.id} gets no more executors: ${c.left_alone}.`)]} />
    <${Card} title="Automatic parallelism" note=${sized.map((c) => `${c.id} has ${plural(c.parallelism, 'executor')}`).join(', ')}>${table(changes, [
      ['Component', (c) => html`<a href=${componentLink(name, c.component)}>${c.component}</a>`], ['Time', (c) => clock(c.time)],
      ['Executors', (c) => `${c.from} → ${c.to}`], numbers('Rate', (c) => c.rate, rate), ['Why', (c) => html`<span class="wrap">${sentence(c.reason)}</span>`],
    ], 'It has changed nothing yet.')}<//>`;
}
