// Watermarks, what holds them back, and revisions.
import { componentLink } from '../address.js';
import { clock, count, since } from '../format.js';
import { html } from '../view.js';
import { Card } from './basics.js';
import { table } from './table.js';

/** The clock of the task that is furthest behind. One with no watermark yet is behind all others. @param {StatusComponent | undefined} component */
const slowestOf = (component) => component?.task_reports.flatMap((task) => task.clock ?? []).sort((a, b) => Date.parse(a.watermark ?? '0001-01-01') - Date.parse(b.watermark ?? '0001-01-01'))[0];

/** A session with no status sees only the watermarks. @param {{name: string, components: ComponentFigures[], status?: Status}} props */
export function EventTime({ name, components, status }) {
  const rows = components.flatMap(({ id, now }) => {
    const told = status?.components.find((c) => c.id === id);
    const slowest = slowestOf(told);
    const watermark = slowest ? slowest.watermark : now.watermark;
    return slowest || watermark || told?.revised ? [{ id, watermark, slowest, revised: told && (told.revised ?? 0) }] : [];
  });
  return rows.length > 0 && html`<${Card} title="Event time" note="revisions count from each executor's start">${table(rows, [
    ['Bolt', (r) => html`<a href=${componentLink(name, r.id)}>${r.id}</a>`],
    ['Watermark', (r) => (r.slowest && !r.watermark ? 'none yet' : clock(r.watermark))], ['Behind the clock', (r) => (r.watermark ? since(r.watermark) : '–')],
    ['Waits for', (r) => (r.slowest?.waits_for ? html`<span class="wrap">${r.slowest.waits_for}</span>` : '–')],
    ['Revisions', (r) => (r.revised === undefined ? '–' : count(r.revised))],
  ])}<//>`;
}
