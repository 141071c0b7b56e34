// The three answers at the top of a topology's page.
import { chosenWindow, componentLink, spans, windows } from '../address.js';
import { count, duration, ifReporting, lag, percent, plural, rate, sentence, since } from '../format.js';
import { absentOf, backlog, heldOf, intakeOf, trendOf, troubleOf, verdictOf } from '../verdict.js';
import { html } from '../view.js';
import { Stats } from './basics.js';

/** The share of a bottleneck's input from which its hottest key is worth naming. */
const hotShare = 0.2;

/** @param {string} id @param {string} question @param {Tone} tone @param {Children} headline @param {Children} body */
const answer = (id, question, tone, headline, body) =>
  html`<section id=${id} class="answer ${tone}"><h2>${question}</h2><strong>${headline}</strong>${body}</section>`;

/** @param {Figures} figures @param {Point[]} recent */
function pace(figures, recent) {
  const [tone, headline, reason] = verdictOf(figures, recent);
  const { now, commits } = figures;
  return answer('pace', 'Is it keeping up?', tone, headline, html`<p>${reason}</p><${Stats} of=${[
    ['Input', ifReporting(now, rate(intakeOf(figures)))],
    commits ? ['Commit p99', duration(commits.time.p99_ns)] : ['Latency p99', duration(now.latency?.p99_ns)],
    ['Lag', lag(now.lag)], ...(now.lag?.unknown && !now.silent ? [['In flight', count(now.pending)]] : []),
  ]} />`);
}

/** @param {ComponentFigures[]} components @param {(now: Current) => number} figure */
const mostOf = (components, figure) => components.toSorted((a, b) => figure(b.now) - figure(a.now))[0];

/** @param {Figures} figures @param {Point[]} recent */
function limit(figures, recent) {
  const { name, status, bottleneck, components } = figures;
  /** @param {ComponentFigures} c */
  const named = (c) => html`<a href=${componentLink(name, c.id)}>${c.id}</a>`;
  const question = 'Where is the bottleneck?';
  const slowest = components.find((c) => c.id === bottleneck?.component);
  if (bottleneck && slowest) {
    const [hottest] = slowest.hot_keys ?? [];
    return answer('bottleneck', question, 'warn', named(slowest), html`
      <p>${sentence(bottleneck.reason)}</p>
      ${hottest?.share >= hotShare && html`<p>${percent(hottest.share)} of its input has the key</p><code>${hottest.key}</code>`}
      <${Stats} of=${[['Executing', rate(slowest.now.executed)], ['Process p50', duration(slowest.now.process?.p50_ns)], ['Tasks', count(slowest.tasks)]]} />`);
  }
  const bolts = components.filter((c) => c.kind === 'bolt' && !c.system);
  const [busiest, holder, laggard] = [mostOf(bolts, (now) => now.capacity), mostOf(bolts, (now) => now.pending), mostOf(components, backlog)];
  if (components.some(absentOf)) return answer('bottleneck', question, 'calm', 'Unknown', html`<p>Some tasks are not reporting. The graph marks their components.</p>`);
  if (figures.settling) return answer('bottleneck', question, 'calm', 'Measuring', html`<p>It takes ten seconds of running to tell.</p>`);
  const troubled = components.find(troubleOf);
  if (troubled) return answer('bottleneck', question, 'warn', named(troubled), html`<p>It ${troubleOf(troubled)}.</p>`);
  if (heldOf(figures)) {
    return answer('bottleneck', question, 'warn', 'No busy bolt', html`<p>${holder?.now.pending
      ? html`But ${named(holder)} holds ${plural(holder.now.pending, 'input')} that it has yet to ack.`
      : 'The spouts wait for something else. A trace shows where the time goes.'}</p>`);
  }
  if (status === 'active' && laggard.kind === 'spout' && laggard.now.emitted && trendOf(figures, recent) !== undefined) {
    return answer('bottleneck', question, 'warn', named(laggard), html`<p>This spout is behind, and no bolt holds it back. Look at its source, or give it more tasks.</p>`);
  }
  return answer('bottleneck', question, 'good', 'None', html`<p>${busiest?.now.capacity >= 0.005
    ? html`The busiest bolt is ${named(busiest)}, at work ${percent(busiest.now.capacity)} of the time.`
    : 'Every bolt has time to spare.'}</p>`);
}

/** @param {Figures} figures @param {Session} session */
function failures({ name, components, failed, rejected, now }, session) {
  const [latest] = components
    .flatMap(({ id, last_error, last_rejection }) => [last_error, last_rejection].flatMap((fault) => (fault ? [{ ...fault, id, rejection: fault === last_rejection }] : [])))
    .filter((fault) => Date.now() - Date.parse(fault.time) < spans[chosenWindow()])
    .sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
  const tone = now.failed || now.rejected ? 'bad' : failed || rejected ? 'warn' : 'good';
  const headline = [failed && `${count(failed)} failed`, rejected && `${count(rejected)} rejected`].filter(Boolean).join(', ') || 'None failed';
  let body = html`<p>No component has reported an error in that time.</p>`;
  if (latest) {
    body = html`
      <p>The latest ${latest.rejection ? 'was rejected by' : 'error was in'} <a href=${componentLink(name, latest.id)}>${latest.id}</a>, ${since(latest.time)} ago:</p>
      <code class=${now.failed || now.rejected || components.some(troubleOf) ? 'loss' : ''}>${latest.message}</code>${latest.tuple && html`<code>${latest.tuple}</code>`}`;
  } else if (session.role === 'metrics') {
    body = html`<p>Errors are not shown to a session that sees only figures.</p>`;
  } else if (failed) {
    body = html`<p>No component gave a reason. Tuples also fail when they time out, or when a worker is lost.</p>`;
  }
  return answer('failures', 'Why did tuples fail?', tone, html`${headline} <small>${chosenWindow() === 'all' ? 'since the submit' : `in ${windows[chosenWindow()]}`}</small>`, body);
}

/** @param {TabProps & {recent: Point[]}} props */
export const Answers = ({ figures, recent, session }) => html`<div class="answers">${pace(figures, recent)}${limit(figures, recent)}${failures(figures, session)}</div>`;
