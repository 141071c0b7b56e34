// A spout or a bolt: its history, errors, streams and tasks.
import { chosenWindow, componentLink, link, nodeLink, viewQuery } from '../address.js';
import { topologyPath } from '../api.js';
import { bytes, compact, count, duration, ifReporting, lag, percent, plural, rate, sentence } from '../format.js';
import { usePoll, useStatus } from '../live.js';
import { Card, gauge, losses, Notice, pill, Stats, ViewSwitches, Warnings } from '../parts/basics.js';
import { Autoscaling, useMarks } from '../parts/changes.js';
import { Charts } from '../parts/charts.js';
import { EventTime } from '../parts/eventtime.js';
import { Faults } from '../parts/fault.js';
import { Frame } from '../parts/frame.js';
import { boltColumns, spoutColumns, Windows } from '../parts/measures.js';
import { numbers, table } from '../parts/table.js';
import { troubleOf } from '../verdict.js';
import { html } from '../view.js';

/** @param {ComponentDetail} component */
function present({ kind, now }) {
  const spout = kind === 'spout';
  const figures = [
    ...(spout
      ? [['Emitting', rate(now.emitted)], ['Complete p99', duration(now.latency?.p99_ns)]]
      : [['Executing', rate(now.executed)], ['Execute p99', duration(now.latency?.p99_ns)], ['Busy', percent(now.capacity)]]),
    ['Held back', percent(now.held_back)], ['Pending', count(now.pending)],
  ].map(([label, value]) => [label, ifReporting(now, value)]);
  const lags = [['Lag', lag(now.lag)], ...(now.lag?.bytes ? [['Unread', bytes(now.lag.bytes)]] : [])];
  return html`<div class="card"><${Stats} of=${spout ? [...figures, ...lags] : figures} /></div>`;
}

/** @param {HotKey[]} keys */
const hottest = (keys) => html`<${Card} title="Hottest keys" note="by a sample of the last ten seconds">${table(keys, [
  ['Key', (k) => html`<code>${k.key}</code>`], ['Share of the input', (k) => gauge(k.share)],
])}<//>`;

/** @param {string} name @param {ComponentDetail} component */
const streams = (name, { kind, now, inputs, outputs }) => html`<div class="pair">
  ${kind !== 'spout' && html`<${Card} title="Inputs">${table(inputs ?? [], [
    ['From', (i) => html`<a href=${componentLink(name, i.from)}>${i.from}</a>`], ['Stream', (i) => i.stream],
    ['Grouping', (i) => (i.subscription ? 'subscription' : `${i.grouping} ${i.fields?.join(', ') ?? ''}`)], numbers('Now', (i) => i.rate, (n) => ifReporting(now, rate(n))),
    numbers('Executed', (i) => i.executed), numbers('Failed', (i) => i.failed, losses), numbers('Rejected', (i) => i.rejected, losses),
  ])}<//>`}
  <${Card} title="Outputs">${table(outputs ?? [], [
    ['Stream', (o) => o.stream], ['Fields', (o) => html`<span class="wrap">${o.fields?.join(', ')}</span>`], numbers('Now', (o) => o.rate, (n) => ifReporting(now, rate(n))),
    numbers('Emitted', (o) => o.emitted), numbers('Transferred', (o) => o.transferred),
  ], 'It emits nothing.')}<//>
</div>`;

/** @param {Metric[]} metrics */
const own = (metrics) => html`<${Card} title="Its own metrics">${table(metrics, [
  ['Name', (m) => m.name], ['Kind', (m) => m.kind], ['Value', (m) => (m.kind === 'histogram' ? plural(m.count ?? 0, 'value') : count(m.value))],
  ['Now', (m) => (m.kind === 'counter' ? rate(m.rate ?? 0) : '–')], ['p50', (m) => (m.count ? compact(m.p50 ?? 0) : '–')], ['p99', (m) => (m.count ? compact(m.p99 ?? 0) : '–')],
])}<//>`;

/** @param {{name: string, id: string, session: Session}} props */
export function ComponentPage({ name, id, session }) {
  /** @type {ReturnType<typeof usePoll<ComponentDetail>>} */
  const poll = usePoll(`${topologyPath(name, 'figures', id)}?${viewQuery()}`);
  /** @type {Past | undefined} */
  const past = usePoll(`${topologyPath(name, 'history')}?${new URLSearchParams({ window: chosenWindow(), component: id })}`).data;
  /** @type {Figures | undefined} */
  const topology = usePoll(`${topologyPath(name, 'figures')}?window=10m`).data;
  const status = useStatus(topology, session);
  const marks = useMarks(name, session, status, id);
  const [c, seesData] = [poll.data, session.role !== 'metrics'];
  const columns = c?.kind === 'spout' ? spoutColumns : boltColumns;
  return html`<${Frame} trail=${[[name, link(topologyPath(name))], [id]]} poll=${poll} session=${session}>${c && html`
    <div class="title">
      <h1>${id}</h1><span class="pill calm">${c.kind}</span>
      <p>${plural(c.tasks, 'task')} · ${c.fused_into ? `fused into ${c.fused_into}` : plural(c.executors, 'executor')}</p>
      ${seesData && Boolean(c.outputs?.length) && html`<a href=${link(topologyPath(name, 'tap'), { component: id })}>Tap its output</a>`}
      <${ViewSwitches} />
    </div>
    <${Warnings} of=${topology?.warnings} />
    ${troubleOf(c) && html`<${Notice} tone="bad">${id} ${troubleOf(c)}.<//>`}
    ${topology?.bottleneck?.component === id && html`<${Notice}><b>This is the bottleneck.</b> ${sentence(topology.bottleneck.reason)}<//>`}
    ${c.does && html`<${Card} title="What it does"><div class="fault"><pre>${c.does.join('\n')}</pre></div><//>`}
    ${present(c)}
    <${Charts} past=${past} now=${c.now} marks=${marks} bolt=${c.kind !== 'spout'} />
    ${c.hot_keys && hottest(c.hot_keys)}
    <${Autoscaling} name=${name} status=${status} component=${id} />
    <${EventTime} name=${name} components=${[c]} status=${status} />
    <${Faults} title="Errors" faults=${c.errors} />
    <${Faults} title="Causes of rejection" faults=${c.rejections} />
    ${streams(name, c)}
    <${Card} title="Tasks">${table(c.task_figures, [
      ['Task', (t) => t.task], ['Worker', (t) => (!t.worker ? '–' : session.local ? t.worker : html`<a href=${nodeLink(t.node)}>${t.worker}</a>`)],
      ['State', (t) => pill(t.state || 'silent')], ...columns,
    ])}<//>
    ${c.metrics && own(c.metrics)}
    <${Windows} of=${c.windows} columns=${columns} />`}<//>`;
}
