// A node, and the workers on it.
import { link, viewQuery } from '../address.js';
import { topologyPath } from '../api.js';
import { usePoll } from '../live.js';
import { Card, Notice, pill, Stats, Warnings } from '../parts/basics.js';
import { Frame } from '../parts/frame.js';
import { table } from '../parts/table.js';
import { cpuOf, memoryOf } from '../parts/usage.js';
import { html } from '../view.js';
import { roleOf } from './cluster.js';
import { workerColumns } from './workers.js';

/** @param {{id: string, session: Session}} props */
export function NodePage({ id, session }) {
  /** @type {ReturnType<typeof usePoll<Member[]>>} */
  const poll = usePoll('nodes');
  /** @type {Overview[]} */
  const topologies = usePoll(`figures?${viewQuery()}`).data ?? [];
  const node = poll.data?.find((n) => n.id === id);
  const workers = topologies.flatMap((t) => t.workers.filter((w) => w.node === id).map((w) => ({ ...w, topology: t.name })));
  return html`<${Frame} trail=${[[`Node ${node?.address ?? id}`]]} poll=${poll} session=${session}>
    ${poll.data && !node && html`<${Notice} tone="bad">The cluster has no node ${id}.<//>`}
    ${node && html`
      <div class="title"><h1>${node.address}</h1>${pill(node.status)}<p>node <code>${id}</code></p></div>
      <${Warnings} of=${[node.trouble]} />
      <div class="card"><${Stats} of=${[
        ['Role', roleOf(node)], ['Platform', node.platform], ['CPU of workers', cpuOf(workers, [node])], ['Memory of workers', memoryOf(workers, [node])],
        ['Labels', Object.entries(node.labels ?? {}).map((label) => label.join('=')).join(', ') || '–'],
      ]} /></div>
      <${Card} title="Workers">${table(workers, [
        ['Topology', (w) => html`<a href=${link(topologyPath(w.topology))}>${w.topology}</a>`], ['Worker', (w) => w.id], ...workerColumns,
      ], 'No worker runs here.')}<//>`}
  <//>`;
}
