// The topology as a live graph. It is laid out again only when its shape changes.
import { componentLink } from '../address.js';
import { compact, percent, plural, rate } from '../format.js';
import { Graph, layout } from '../lib/dagre.js';
import { absentOf, troubleOf } from '../verdict.js';
import { html, useMemo } from '../view.js';

const [width, height] = [164, 72];
const narrow = matchMedia('(max-width: 720px)');

/** @typedef {{x: number, y: number}} Spot */
/** @typedef {Input & {to: string}} Edge */

/** @param {string} text @param {number} most */
const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);
/** @param {Edge} edge */
const captionOf = (edge) => cut(edge.stream === 'default' ? edge.grouping : edge.stream, 16);

/** Nodes are named by their place, since an id may be any text. @param {string[]} ids @param {Edge[]} edges @param {boolean} down */
function arrange(ids, edges, down) {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: down ? 'TB' : 'LR', ranksep: down ? 48 : 60, nodesep: 28, edgesep: 24, marginx: 16, marginy: 22 });
  ids.forEach((_, i) => graph.setNode(`${i}`, { width, height }));
  const ends = edges.map((edge, i) => ({ v: `${ids.indexOf(edge.from)}`, w: `${ids.indexOf(edge.to)}`, name: `${i}` }));
  ends.forEach((end, i) => graph.setEdge(end, { width: Math.max(52, 6 * captionOf(edges[i]).length), height: 30, labelpos: 'c' }));
  layout(graph);
  /** @param {string} node */
  const spotOf = (node) => /** @type {Spot} */ (graph.node(node));
  const routes = ends.map((end) => {
    const { x, y, points } = /** @type {Spot & {points: Spot[]}} */ (graph.edge(end));
    return { x, y, path: end.v === end.w ? loop(spotOf(end.v), { x, y }, down) : flow(spotOf(end.v), points.slice(1, -1), spotOf(end.w), down) };
  });
  return { size: /** @type {{width: number, height: number}} */ (graph.graph()), spots: ids.map((_, i) => spotOf(`${i}`)), routes };
}

/** Where an edge meets the side of a box that faces its next point. @param {Spot} box @param {Spot} next @param {boolean} down */
function port(box, next, down) {
  const [dx, dy] = [next.x - box.x, next.y - box.y];
  /** @param {number} offset */
  const lean = (offset) => Math.max(-24, Math.min(24, offset / 3));
  return down ? { x: box.x + lean(dx), y: box.y + (Math.sign(dy) * height) / 2 } : { x: box.x + (Math.sign(dx) * width) / 2, y: box.y + lean(dy) };
}

/** A path that runs level through each point, so that it stays clear of its label. @param {Spot} from @param {Spot[]} through @param {Spot} to @param {boolean} down */
function flow(from, through, to, down) {
  const points = [port(from, through[0], down), ...through, port(to, through[through.length - 1], down)];
  return points.map((p, i) => {
    const last = points[i - 1];
    if (!last) return `M${p.x} ${p.y}`;
    const [x, y] = [(last.x + p.x) / 2, (last.y + p.y) / 2];
    return down ? `C${last.x} ${y} ${p.x} ${y} ${p.x} ${p.y}` : `C${x} ${last.y} ${x} ${p.y} ${p.x} ${p.y}`;
  }).join('');
}

/** The path of a bolt that feeds itself. @param {Spot} box @param {Spot} label @param {boolean} down */
function loop({ x, y }, label, down) {
  const [side, bottom] = [x + width / 2, y + height / 2];
  return down
    ? `M${side} ${y - 24}C${label.x + 12} ${y - 40} ${label.x + 12} ${y + 40} ${side} ${y + 24}`
    : `M${x + 50} ${bottom}C${x + 70} ${label.y + (label.y - bottom) / 3} ${x - 70} ${label.y + (label.y - bottom) / 3} ${x - 50} ${bottom}`;
}

/** @param {Figures} figures @param {ComponentFigures} c @param {Spot} spot */
function box({ name, bottleneck }, c, spot) {
  const [spout, slowest, trouble, lost] = [c.kind === 'spout', bottleneck?.component === c.id, absentOf(c) ? 'lacks tasks' : troubleOf(c), c.now.failed + c.now.rejected];
  const flag = trouble ? 'in trouble' : slowest ? 'bottleneck' : lost ? `${compact(lost)}/s fail` : '';
  const share = spout ? c.now.held_back : c.now.capacity;
  return html`
    <a href=${componentLink(name, c.id)} class="box ${slowest ? 'bottleneck' : ''} ${trouble ? 'bad' : slowest ? 'warn' : lost ? 'bad' : ''} ${spout ? 'spout' : ''}" data-id=${c.id}>
      <title>${c.id}: ${c.kind}, ${plural(c.tasks, 'task')}${trouble && `, ${trouble}`}</title>
      <g transform="translate(${spot.x - width / 2} ${spot.y - height / 2})">
        <rect class="body" width=${width} height=${height} rx="10" />
        <text class="name" x="12" y="24">${cut(c.id, 14)}</text>
        <text class="end" x=${width - 12} y="24">${spout ? 'spout ' : ''}×${c.tasks}</text>
        <text x="12" y="45">${rate(spout ? c.now.emitted : c.now.executed)}</text>
        <text class="end" x=${width - 12} y="45">${percent(share)} ${spout ? 'held back' : 'busy'}</text>
        <rect class="track" x="12" y="55" width=${width - 24} height="5" rx="2.5" />
        <rect class="level" x="12" y="55" width=${(width - 24) * Math.min(1, share)} height="5" rx="2.5" />
        ${flag && html`<rect class="flag" x="10" y="-10" width="84" height="18" rx="9" /><text class="flag" x="52" y="3">${flag}</text>`}
      </g>
    </a>`;
}

/** @param {{figures: Figures}} props */
export function TopologyGraph({ figures }) {
  const ids = figures.components.map((c) => c.id);
  const edges = figures.components.flatMap((c) => (c.inputs ?? []).filter((input) => ids.includes(input.from)).map((input) => ({ ...input, to: c.id })));
  const shape = JSON.stringify([ids, edges.map((e) => [e.from, e.to, captionOf(e)]), narrow.matches]);
  const { size, spots, routes } = useMemo(() => arrange(ids, edges, narrow.matches), [shape]);
  const fastest = Math.max(1, ...edges.map((edge) => edge.rate));
  return html`
    <div class="graph scroll">
      <svg viewBox="0 0 ${size.width} ${size.height}" style=${{ maxWidth: `${size.width}px`, minWidth: `${size.width * 0.7}px` }} role="group" aria-label="Components and streams">
        <marker id="arrow" viewBox="0 0 10 10" refX="9" refY="5" markerWidth="10" markerHeight="10" markerUnits="userSpaceOnUse" orient="auto"><path d="M0 0L10 5L0 10z" /></marker>
        ${edges.map((edge, i) => html`
          <g class="edge ${edge.rate ? '' : 'still'}" data-edge="${edge.from}>${edge.to}">
            <title>${edge.from} → ${edge.to}: stream ${edge.stream}, ${edge.grouping} ${edge.fields?.join(', ')}</title>
            <path d=${routes[i].path} stroke-width=${1.25 + 1.25 * Math.sqrt(edge.rate / fastest)} marker-end="url(#arrow)" />
            <rect x=${routes[i].x - 20} y=${routes[i].y - 14} width="40" height="30" />
            <text class="name" x=${routes[i].x} y=${routes[i].y - (narrow.matches ? 2 : 7)}>${edge.subscription ? 'follows' : rate(edge.rate)}</text>
            <text x=${routes[i].x} y=${routes[i].y + (narrow.matches ? 12 : 15)}>${captionOf(edge)}</text>
          </g>`)}
        ${figures.components.map((c, i) => box(figures, c, spots[i]))}
      </svg>
    </div>`;
}
