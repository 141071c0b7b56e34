// A topology's workers, why any died, and their profiles.
import { nodeLink } from '../address.js';
import { request, topologyPath } from '../api.js';
import { bytes, cores, span } from '../format.js';
import { usePoll, useStatus, useTask } from '../live.js';
import { Card, Outcome, pill, submitted, Warnings } from '../parts/basics.js';
import { table } from '../parts/table.js';
import { html } from '../view.js';

/** @param {string} title @param {(w: WorkerFigures) => number} value @param {(n: number) => string} show @returns {import('../parts/table.js').Column<WorkerFigures>} */
const reported = (title, value, show) => [title, (w) => (w.reporting ? show(value(w)) : 'unknown'), value];

/** @type {import('../parts/table.js').Column<WorkerFigures>[]} */
export const workerColumns = [
  ['State', (w) => pill(w.reporting ? 'running' : 'silent')],
  ['Tasks', (w) => html`<span class="wrap">${Object.entries(w.tasks ?? {}).map(([id, n]) => `${id}\u00a0×${n}`).join(', ')}</span>`],
  ['Process', (w) => w.pid || '–'], reported('Up', (w) => w.uptime_ns / 1e6, span),
  reported('CPU', (w) => w.cpu, cores), reported('Memory', (w) => w.memory_bytes, bytes),
];

/** @param {{figures: Figures}} props */
function Profile({ figures: { name, workers } }) {
  const task = useTask();
  const take = submitted((field) => task.run(async () => {
    const response = await request(`${topologyPath(name, 'workers', field('worker'), 'profile')}?kind=${field('kind')}&seconds=${field('seconds')}`);
    const [file, download] = [await response.blob(), `${name}.${field('worker')}.${field('kind')}.pprof`];
    const href = URL.createObjectURL(file);
    Object.assign(document.createElement('a'), { href, download }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60000);
    return `Downloaded ${bytes(file.size)}. Open it with: go tool pprof -http=: ${download}`;
  }));
  return html`
    <${Card} title="Profile" note="which code uses the CPU or the memory">
      <form class="tools" onSubmit=${take}>
        <label>Worker <select name="worker">${workers.map((w) => html`<option>${w.id}</option>`)}</select></label>
        <label>Kind <select name="kind">${['cpu', 'heap', 'allocs', 'goroutine'].map((kind) => html`<option>${kind}</option>`)}</select></label>
        <label>Seconds, for cpu <input name="seconds" type="number" min="0.1" max="300" step="any" defaultValue="10" /></label>
        <button type="submit" class="primary" disabled=${task.busy}>${task.busy ? 'Profiling…' : 'Download'}</button>
      </form>
    <//>
    <${Outcome} of=${task} />`;
}

/** @param {TabProps} props */
export function Workers({ figures, session }) {
  const status = useStatus(figures, session);
  /** @type {Member[] | undefined} */
  const nodes = usePoll(!session.local && 'nodes', { every: 10000 }).data;
  const deaths = status?.workers.filter((w) => w.last_error).map((w) => ({ ...w, up: figures.workers.find(({ id }) => id === w.id)?.uptime_ns })) ?? [];
  return html`
    <${Warnings} of=${[status?.advice]} />
    <${Card} title="Workers" note="CPU and memory include children">${table(figures.workers, [
      ['Worker', (w) => w.id],
      ['Node', (w) => (session.local ? 'this machine' : html`<a href=${nodeLink(w.node)}>${nodes?.find((n) => n.id === w.node)?.address ?? w.node}</a>`)],
      ...workerColumns,
    ])}<//>
    ${deaths.length > 0 && html`<${Card} title="Last deaths">${deaths.map((w) => html`
      <article class="fault">
        <header><code class=${w.up ? '' : 'loss'}>${w.last_error}</code><span>worker ${w.id}${w.up ? `, which has run for ${span(w.up / 1e6)} since` : ''}</span></header>
        ${w.log_tail && html`<pre>${w.log_tail}</pre>`}
      </article>`)}<//>`}
    ${session.role !== 'metrics' && html`<${Profile} figures=${figures} />`}`;
}
