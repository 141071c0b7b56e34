// A topology's or a component's history.
import { clock, compact, duration, percent, rate } from '../format.js';
import uPlot from '../lib/uplot.js';
import { html, useEffect, useRef, useState } from '../view.js';

// A canvas cannot follow the theme, so these read well on both.
const [blue, green, amber, red, grey] = ['#3f83f8', '#1fa463', '#dd8a1b', '#e5484d', '#7d8898'];
const height = 132;

/** @typedef {[label: string, colour: string, value: (point: Point) => number | undefined]} Series */
/** @typedef {{title: string, past: Past, show: (n: number) => string, series: Series[], top?: number, marks: Mark[], silent?: boolean}} ChartProps */
/** Where the times from min to max are drawn, in pixels. @typedef {{left: number, width: number, min: number, max: number}} Axis */

/** A step with no heartbeat becomes a gap. @param {Past} past @returns {[number, Point | undefined][]} */
function stepsOf({ points, step_ns }) {
  const step = step_ns / 1e9;
  return points.flatMap((point, i) => {
    const time = Date.parse(point.time) / 1000;
    return i > 0 && time - Date.parse(points[i - 1].time) / 1000 > 1.5 * step ? [[time - step, undefined], [time, point]] : [[time, point]];
  });
}

/** The points with no neighbour, which a line would not show. @param {uPlot} plot @param {number} series */
const alone = ({ data }, series) => Array.from(data[series], (_, i) => i).filter((i) => data[series][i] != null && data[series][i - 1] == null && data[series][i + 1] == null);

/** @param {ChartProps} props @param {(index: number | undefined) => void} onPoint @param {(axis: Axis) => void} onDraw @returns {uPlot.Options} */
function optionsOf({ series, show, top, past }, onPoint, onDraw) {
  const axis = { stroke: grey, font: '11px Inter, system-ui, sans-serif', ticks: { show: false }, grid: { stroke: `${grey}26`, width: 1 } };
  const day = new Intl.DateTimeFormat('en-GB', { timeStyle: 'short' });
  const least = past.step_ns / 1e9 * 18;
  return {
    width: 0, height, padding: [8, 20, 0, 0], legend: { show: false },
    cursor: { y: false, drag: { x: false, y: false }, sync: { key: 'page' } },
    hooks: {
      setCursor: [(plot) => onPoint(plot.cursor.idx ?? undefined)],
      draw: [({ bbox, scales: { x } }) => onDraw({ left: bbox.left / devicePixelRatio, width: bbox.width / devicePixelRatio, min: x.min ?? 0, max: x.max ?? 0 })],
    },
    scales: {
      x: { range: ({ data: [times] }) => [Math.min(times[0], times[times.length - 1] - least), times[times.length - 1]] },
      y: { range: (_plot, _min, max) => [0, top ?? (max * 1.1 || 1)] },
    },
    axes: [
      { ...axis, size: 24, grid: { show: false }, incrs: [60, 120, 300, 600, 1800, 3600, 7200, 21600, 43200], values: (_, times) => times.map((t) => day.format(t * 1000)) },
      { ...axis, size: 58, space: 28, values: (_, values) => values.map((v) => (v ? show(v) : '0')) },
    ],
    series: [{}, ...series.map(([, stroke], i) => ({ stroke, width: 1.75, fill: i ? undefined : `${stroke}1c`, points: { show: false, size: 5, fill: stroke, filter: alone } }))],
  };
}

/** A mark in the step that is still filling is drawn at the end. Of marks that crowd, only the last is labelled. @param {Mark[]} marks @param {Axis} axis */
function lines(marks, { left, width, min, max }) {
  const placed = marks.map((mark) => ({ ...mark, x: left + width * Math.min(1, (Date.parse(mark.time) / 1000 - min) / (max - min)) })).filter(({ x }) => x >= left);
  return placed.map(({ kind, label, text, time, x }, i) => html`
    <span class="mark ${kind}" style=${{ left: `${x}px` }}>${!(placed[i + 1]?.x < x + 20) && html`<b title="${clock(time)}: ${text}">${label}</b>`}</span>`);
}

/** @param {ChartProps} props */
function Chart(props) {
  const { title, past, series, show, marks } = props;
  const holder = useRef(/** @type {HTMLElement | null} */ (null));
  const plot = useRef(/** @type {uPlot | undefined} */ (undefined));
  const [pointed, point] = useState(/** @type {number | undefined} */ (undefined));
  const [axis, setAxis] = useState(/** @type {Axis | undefined} */ (undefined));
  const steps = stepsOf(past);
  useEffect(() => {
    const element = /** @type {HTMLElement} */ (holder.current);
    const made = (plot.current = new uPlot({ ...optionsOf(props, point, setAxis), width: element.clientWidth }, [[]], element));
    const sizes = new ResizeObserver(() => made.setSize({ width: element.clientWidth, height }));
    sizes.observe(element);
    return () => {
      sizes.disconnect();
      made.destroy();
    };
  }, []);
  useEffect(() => plot.current?.setData([steps.map(([time]) => time), ...series.map(([, , value]) => steps.map(([, p]) => (p && value(p)) ?? null))]), [past]);
  const [time, shown] = pointed === undefined && props.silent ? [] : steps.at(pointed ?? -1) ?? [];
  return html`
    <section class="card chart" aria-label=${title}>
      <header><h2>${title}</h2><span>${pointed !== undefined && time && clock(time * 1000)}</span></header>
      <p class="legend">${series.map(([label, background, value]) => html`<span><i style=${{ background }} />${label} <b>${shown ? show(value(shown) ?? 0) : 'unknown'}</b></span>`)}</p>
      <div class="marked"><div class="plot" ref=${holder} />${axis && lines(marks, axis)}</div>
    </section>`;
}

/** @param {{past?: Past, now: Current, marks: Mark[], bolt?: boolean, commits?: boolean}} props */
export function Charts({ past, now, marks: all, bolt, commits }) {
  if (!past?.points?.length) return null;
  const marks = all.filter((mark) => Date.parse(mark.time) >= Date.parse(past.points[0].time) - past.step_ns / 1e6);
  /** @param {string} title @param {ChartProps['show']} show @param {Series[]} series @param {number} [top] */
  const chart = (title, show, series, top) => html`<${Chart} key=${title + past.step_ns} ...${{ title, past, show, series, top, marks, silent: now.silent }} />`;
  /** @param {Point} p */
  const latency = (p) => (bolt ? p.process : p.latency);
  return html`<div class="charts">
    ${chart('Throughput', rate, [bolt ? ['executed', blue, (p) => p.executed] : ['acked', blue, (p) => p.acked], ['emitted', green, (p) => p.emitted]])}
    ${past.points.some(latency)
      ? chart(bolt ? 'Process latency' : commits ? 'Commit time' : 'Complete latency', duration, [['p50', blue, (p) => latency(p)?.p50_ns], ['p99', amber, (p) => latency(p)?.p99_ns]])
      : bolt ? chart('Pending', compact, [['inputs', blue, (p) => p.pending]])
      : chart('Held back', percent, [['waiting', amber, (p) => p.held_back]], 1)}
    ${chart('Failures', rate, [['failed', red, (p) => p.failed], ['rejected', amber, (p) => p.rejected]])}
    ${bolt ? chart('Load', percent, [['mean busy', blue, (p) => p.capacity], ['held back', amber, (p) => p.held_back]], 1)
      : chart('Lag in records', compact, [[now.lag?.unknown ? 'unknown, but at least' : 'not done', amber, (p) => p.lag?.records ?? 0]])}
  </div>
  ${marks.length > 0 && html`<p class="legend" aria-label="Changes">${marks.slice(-8).map((m) => html`<span class=${m.kind}><b>${m.label}</b> ${clock(m.time)}, ${m.text}</span>`)}</p>`}`;
}
