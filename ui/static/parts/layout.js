// Where a graph's boxes and edges go. All boxes have one size, in which the longest name fits.
import { Graph, layout } from '../lib/dagre.js';

/** @typedef {{x: number, y: number}} Spot */
/** @typedef {{width: number, height: number}} Size */
/** @typedef {Input & {to: string}} Edge */

export const lineHeight = 17;
const [lineLength, mostLines] = [20, 4];
const ruler = /** @type {CanvasRenderingContext2D} */ (document.createElement('canvas').getContext('2d'));
ruler.font = '600 13.5px Inter, system-ui, sans-serif';

/** Breaks a name between its words. One that is still too long loses its middle, since names mostly differ at their ends. @param {string} name */
export function linesOf(name) {
  const lines = [''];
  for (const word of name.split(/(?<=[-_./: ])|(?<=[a-z])(?=[A-Z])/).flatMap((part) => part.match(new RegExp(`.{1,${lineLength}}`, 'gsu')) ?? [])) {
    if (lines[lines.length - 1].length + word.length > lineLength) lines.push('');
    lines[lines.length - 1] += word;
  }
  return lines.length > mostLines ? [lines[0], '…', ...lines.slice(2 - mostLines)] : lines;
}

/** @param {Edge} edge */
export function captionOf({ stream, grouping }) {
  const text = stream === 'default' ? grouping : stream;
  return text.length > 24 ? `${text.slice(0, 11)}…${text.slice(-12)}` : text;
}

/** A name's first line shares its row with the number of tasks. @param {ComponentFigures[]} components @returns {Size} */
function boxFor(components) {
  const widths = components.flatMap((c) => linesOf(c.id).map((line, i) => ruler.measureText(line).width + 24 + (i ? 0 : c.kind === 'spout' ? 70 : 38)));
  return { width: Math.ceil(Math.max(164, ...widths)), height: 55 + lineHeight * Math.max(...components.map((c) => linesOf(c.id).length)) };
}

/** Nodes are named by their place, since an id may be any text. @param {ComponentFigures[]} components @param {Edge[]} edges @param {boolean} down */
export function arrange(components, edges, down) {
  const [ids, box] = [components.map((c) => c.id), boxFor(components)];
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ rankdir: down ? 'TB' : 'LR', ranksep: down ? 48 : 60, nodesep: 28, edgesep: 24, marginx: 16, marginy: 22 });
  ids.forEach((_, i) => graph.setNode(`${i}`, { ...box }));
  const ends = edges.map((edge, i) => ({ v: `${ids.indexOf(edge.from)}`, w: `${ids.indexOf(edge.to)}`, name: `${i}` }));
  ends.forEach((end, i) => graph.setEdge(end, { width: Math.max(52, 6 * captionOf(edges[i]).length), height: 30, labelpos: 'c' }));
  layout(graph);
  /** @param {string} node */
  const spotOf = (node) => /** @type {Spot & Size} */ (graph.node(node));
  const routes = ends.map((end) => {
    const { x, y, points } = /** @type {Spot & {points: Spot[]}} */ (graph.edge(end));
    return { x, y, path: end.v === end.w ? loop(spotOf(end.v), { x, y }, down) : flow(spotOf(end.v), points.slice(1, -1), spotOf(end.w), down) };
  });
  return { size: /** @type {Size} */ (graph.graph()), spots: ids.map((_, i) => spotOf(`${i}`)), routes };
}

/** Where an edge meets the side of a box that faces its next point. @param {Spot & Size} box @param {Spot} next @param {boolean} down */
function port(box, next, down) {
  const [dx, dy] = [next.x - box.x, next.y - box.y];
  /** @param {number} offset */
  const lean = (offset) => Math.max(-24, Math.min(24, offset / 3));
  return down ? { x: box.x + lean(dx), y: box.y + (Math.sign(dy) * box.height) / 2 } : { x: box.x + (Math.sign(dx) * box.width) / 2, y: box.y + lean(dy) };
}

/** A path that runs level through each point, so that it stays clear of its label. @param {Spot & Size} from @param {Spot[]} through @param {Spot & Size} to @param {boolean} down */
function flow(from, through, to, down) {
  const points = [port(from, through[0], down), ...through, port(to, through[through.length - 1], down)];
  return points.map((p, i) => {
    const last = points[i - 1];
    if (!last) return `M${p.x} ${p.y}`;
    const [x, y] = [(last.x + p.x) / 2, (last.y + p.y) / 2];
    return down ? `C${last.x} ${y} ${p.x} ${y} ${p.x} ${p.y}` : `C${x} ${last.y} ${x} ${p.y} ${p.x} ${p.y}`;
  }).join('');
}

/** The path of a bolt that feeds itself. @param {Spot & Size} box @param {Spot} label @param {boolean} down */
function loop({ x, y, width, height }, label, down) {
  const [side, bottom] = [x + width / 2, y + height / 2];
  return down
    ? `M${side} ${y - 24}C${label.x + 12} ${y - 40} ${label.x + 12} ${y + 40} ${side} ${y + 24}`
    : `M${x + 50} ${bottom}C${x + 70} ${label.y + (label.y - bottom) / 3} ${x - 70} ${label.y + (label.y - bottom) / 3} ${x - 50} ${bottom}`;
}
