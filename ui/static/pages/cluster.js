// The cluster: its topologies and its nodes.
import { componentLink, link, nodeLink, viewQuery } from '../address.js';
import { topologyPath } from '../api.js';
import { compact, duration, ifReporting, lag, plural, rate, since } from '../format.js';
import { usePoll } from '../live.js';
import { Card, losses, Notice, pill, Stats, ViewSwitches, Warnings } from '../parts/basics.js';
import { Frame } from '../parts/frame.js';
import { numbers, table } from '../parts/table.js';
import { cpuOf, memoryOf, used } from '../parts/usage.js';
import { verdictOf } from '../verdict.js';
import { html } from '../view.js';
import { LeftRejected } from './rejected.js';

/** @param {Member} node */
export const roleOf = (node) => (node.leader ? 'leader' : node.voter ? 'voter' : 'member');

/** It needs a topology's components and history, to agree with the topology's own page. @param {{name: string}} props */
function Health({ name }) {
  /** @type {Figures | undefined} */
  const figures = usePoll(`${topologyPath(name, 'figures')}?window=10m`, { every: 5000 }).data;
  /** @type {Past | undefined} */
  const past = usePoll(`${topologyPath(name, 'history')}?window=10m`, { every: 10000 }).data;
  const [tone, headline, reason] = figures ? verdictOf(figures, past?.points ?? []) : ['calm', '…'];
  return html`<span class="dot ${tone}" title=${reason}>${headline}</span>`;
}

/** @param {{session: Session}} props */
export function ClusterPage({ session }) {
  /** @type {ReturnType<typeof usePoll<Overview[]>>} */
  const poll = usePoll(`figures?${viewQuery()}`);
  /** @type {Member[] | undefined} */
  const nodes = usePoll(!session.local && 'nodes').data;
  const [topologies, title] = [poll.data, session.local ? 'Local run' : 'Cluster'];
  const workers = topologies?.flatMap((t) => t.workers) ?? [];
  const alive = nodes?.filter((n) => n.status === 'alive') ?? [];
  /** @param {Member} node */
  const on = (node) => workers.filter((worker) => worker.node === node.id);
  return html`<${Frame} trail=${[[title]]} poll=${poll} session=${session}>${topologies && html`
    <div class="title"><h1>${title}</h1><${ViewSwitches} /></div>
    ${nodes && !nodes.some((n) => n.leader) && html`<${Notice} tone="bad">The cluster has no leader. Nothing can be changed until most of its voters are back.<//>`}
    <${Warnings} of=${[...topologies.flatMap((t) => t.warnings ?? []), ...(nodes ?? []).map((n) => n.trouble && `${n.address}: ${n.trouble}`)]} />
    <div class="card"><${Stats} of=${[
      ['Topologies', topologies.length], ...(nodes ? [['Nodes alive', `${alive.length} of ${nodes.length}`]] : []),
      ['Workers', workers.length], ['Tasks', compact(topologies.reduce((sum, t) => sum + t.tasks, 0))],
      ['CPU', cpuOf(workers, alive)], ['Memory', memoryOf(workers, alive)],
    ]} /></div>
    <${Card} title="Topologies">${table(topologies, [
      ['Name', (t) => html`<a href=${link(topologyPath(t.name))}>${t.name}</a>`],
      ['Health', (t) => html`<${Health} key=${t.name} name=${t.name} />`],
      ['Version', (t) => html`${t.version ?? '–'} ${t.on_trial && pill('on trial')}`],
      ['Bottleneck', (t) => (t.bottleneck ? html`<a href=${componentLink(t.name, t.bottleneck.component)}>${t.bottleneck.component}</a>` : '–')],
      ['Emitting', (t) => ifReporting(t.now, rate(t.now.emitted)), (t) => t.now.emitted],
      numbers('Complete p99', (t) => t.complete?.p99_ns ?? 0, duration), ['Lag', (t) => lag(t.now.lag)],
      numbers('Acked', (t) => t.acked), numbers('Failed', (t) => t.failed, losses), numbers('Rejected', (t) => t.rejected, losses),
      numbers('Workers', (t) => t.workers.length), ['Up', (t) => since(t.submitted)],
    ], 'Nothing is running. Start a topology with gale submit.')}<//>
    ${!session.local && session.role !== 'metrics' && html`<${LeftRejected} key=${topologies.length} />`}
    ${nodes && html`<${Card} title="Nodes" note=${plural(nodes.filter((n) => n.voter).length, 'voter')}>${table(nodes, [
      ['Address', (n) => html`<a href=${nodeLink(n.id)}>${n.address}</a>`], ['Status', (n) => pill(n.status)], ['Role', roleOf],
      numbers('Workers', (n) => n.workers), ['CPU', (n) => cpuOf(on(n), [n]), (n) => used(on(n), 'cpu')], ['Memory', (n) => memoryOf(on(n), [n]), (n) => used(on(n), 'memory_bytes')],
      ['Id', (n) => html`<code>${n.id}</code>`],
    ])}<//>`}`}<//>`;
}
