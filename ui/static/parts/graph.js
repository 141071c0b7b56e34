// The topology as a live graph. It is laid out again only when its shape changes.
import { componentLink } from '../address.js';
import { compact, percent, plural, rate } from '../format.js';
import { absentOf, isStarting, troubleOf } from '../verdict.js';
import { html, useMemo } from '../view.js';
import { arrange, captionOf, lineHeight, linesOf } from './layout.js';
import { Zoom } from './zoom.js';

const narrow = matchMedia('(max-width: 720px)');

/** @param {Figures} figures @param {ComponentFigures} c @param {ReturnType<typeof arrange>['spots'][0]} spot */
function box({ name, bottleneck, workers }, c, { x, y, width, height }) {
  const [spout, slowest, lost] = [c.kind === 'spout', bottleneck?.component === c.id, c.now.failed + c.now.rejected];
  const trouble = absentOf(c) && !isStarting(workers) ? 'lacks tasks' : troubleOf(c);
  const flag = trouble ? (c.now.silent ? 'silent' : 'in trouble') : slowest ? 'bottleneck' : lost ? `${compact(lost)}/s fail` : '';
  const share = c.now.silent ? 0 : spout ? c.now.held_back : c.now.capacity;
  return html`
    <a href=${componentLink(name, c.id)} class="box ${slowest ? 'bottleneck' : ''} ${trouble ? 'bad' : slowest ? 'warn' : lost ? 'bad' : ''} ${spout ? 'spout' : ''}" data-id=${c.id}>
      <title>${c.id}: ${c.kind}, ${plural(c.tasks, 'task')}${trouble && `, ${trouble}`}</title>
      <g transform="translate(${x - width / 2} ${y - height / 2})">
        <rect class="body" width=${width} height=${height} rx="10" />
        <text class="name">${linesOf(c.id).map((line, i) => html`<tspan x="12" y=${24 + i * lineHeight}>${line}</tspan>`)}</text>
        <text class="end" x=${width - 12} y="24">${spout ? 'spout ' : ''}×${c.tasks}</text>
        <text x="12" y=${height - 27}>${c.now.silent ? 'not reporting' : rate(spout ? c.now.emitted : c.now.executed)}</text>
        ${!c.now.silent && html`<text class="end" x=${width - 12} y=${height - 27}>${percent(share)} ${spout ? 'held back' : 'busy'}</text>`}
        <rect class="track" x="12" y=${height - 17} width=${width - 24} height="5" rx="2.5" />
        <rect class="level" x="12" y=${height - 17} width=${(width - 24) * Math.min(1, share)} height="5" rx="2.5" />
        ${flag && html`<rect class="flag" x="10" y="-10" width="84" height="18" rx="9" /><text class="flag" x="52" y="3">${flag}</text>`}
      </g>
    </a>`;
}

/** @param {{figures: Figures}} props */
export function TopologyGraph({ figures }) {
  const ids = figures.components.map((c) => c.id);
  const edges = figures.components.flatMap((c) => (c.inputs ?? []).filter((input) => ids.includes(input.from)).map((input) => ({ ...input, to: c.id, silent: c.now.silent })));
  const shape = JSON.stringify([ids, edges.map((e) => [e.from, e.to, captionOf(e)]), narrow.matches]);
  const { size, spots, routes } = useMemo(() => arrange(figures.components, edges, narrow.matches), [shape]);
  const fastest = Math.max(1, ...edges.map((edge) => edge.rate));
  const notable = [figures.components.findIndex(troubleOf), ids.indexOf(figures.bottleneck?.component ?? ''), figures.components.findIndex((c) => c.kind === 'spout')].find((i) => i >= 0) ?? 0;
  return html`
    <${Zoom} size=${size} centre=${spots[notable]}>
      <svg class="graph" viewBox="0 0 ${size.width} ${size.height}" role="group" aria-label="Components and streams">
        <marker id="arrow" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="10" markerHeight="10" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z" /></marker>
        ${edges.map((edge, i) => html`
          <g class="edge ${edge.rate && !edge.silent ? '' : 'still'}" data-edge="${edge.from}>${edge.to}">
            <title>${edge.from} → ${edge.to}: stream ${edge.stream}, ${edge.grouping} ${edge.fields?.join(', ')}</title>
            <path d=${routes[i].path} stroke-width=${1.25 + 1.25 * Math.sqrt(edge.rate / fastest)} marker-end="url(#arrow)" />
            <rect x=${routes[i].x - 20} y=${routes[i].y - 14} width="40" height="30" />
            <text class="name" x=${routes[i].x} y=${routes[i].y - (narrow.matches ? 2 : 7)}>${edge.subscription ? 'follows' : edge.silent ? '?' : rate(edge.rate)}</text>
            <text x=${routes[i].x} y=${routes[i].y + (narrow.matches ? 12 : 15)}>${captionOf(edge)}</text>
          </g>`)}
        ${figures.components.map((c, i) => box(figures, c, spots[i]))}
      </svg>
    <//>`;
}
