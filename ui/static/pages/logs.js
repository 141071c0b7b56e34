// The logs of all of a topology's workers, as they are written. The address holds the search.
import { parameter, setParameters } from '../address.js';
import { topologyPath } from '../api.js';
import { clock, plural } from '../format.js';
import { useStream } from '../live.js';
import { Card, Empty, Outcome, submitted } from '../parts/basics.js';
import { html, useEffect, useLayoutEffect, useMemo, useRef, useState } from '../view.js';

const kept = 1000;
/** How long the first lines have to come, before the page says that there are none. */
const searchTime = 1500;

/** @typedef {{lines: LogLine[], total: number}} Read */

/** The lines of a stack have the time of the line that they follow, which is shown once. @param {LogLine} line @param {LogLine} [before] */
function row(line, before) {
  const { time, worker, level = '', text, warning } = line;
  const continues = before && before.time === time && before.worker === worker && !text?.startsWith('msg=');
  return html`
    <div key=${line} class="row ${continues ? 'continues' : ''}" data-level=${warning ? 'WARN' : level.toUpperCase()}>
      <span>${clock(time)}</span><span>${worker && `worker ${worker} ${level.padEnd(5)}`}</span><code>${warning ?? text}</code>
    </div>`;
}

/** @param {{match: string}} props */
function NoLines({ match }) {
  const [searching, setSearching] = useState(true);
  useEffect(() => {
    const timer = window.setTimeout(() => setSearching(false), searchTime);
    return () => clearTimeout(timer);
  }, []);
  return html`<${Empty}>${!match ? 'No lines yet.' : searching ? 'Searching…' : `No line contains “${match}” so far.`}<//>`;
}

/** @param {TabProps} props */
export function Logs({ figures: { name, workers } }) {
  const [match, worker] = ['match', 'worker'].map(parameter);
  // Each press of Follow is a new turn, and 0 is stopped.
  const [turn, setTurn] = useState(1);
  const query = String(new URLSearchParams({ follow: 'true', lines: '300', match, worker }));
  const source = useMemo(() => (turn ? { path: `${topologyPath(name, 'logs')}?${query}` } : undefined), [turn, query]);
  const { value: latest, open, trouble } = useStream(source, /** @type {Read} */ ({ lines: [], total: 0 }), (all, /** @type {LogLine[]} */ more) =>
    ({ lines: [...all.lines, ...more].slice(-kept), total: all.total + more.length }));
  // While the reader is away from the end, the lines stay as they were.
  const [held, hold] = useState(/** @type {Read | undefined} */ (undefined));
  useEffect(() => void (source && hold(undefined)), [source]);
  const { lines, total } = held ?? latest;
  const pane = useRef(/** @type {HTMLElement | null} */ (null));
  const followedTo = useRef(0);
  useLayoutEffect(() => {
    const p = pane.current;
    if (held || !p) return;
    p.scrollTo(0, p.scrollHeight);
    followedTo.current = p.scrollTop;
  }, [lines, held]);
  /** @param {{target: HTMLElement}} event */
  const scrolled = ({ target: p }) => {
    if (p.scrollHeight - p.scrollTop - p.clientHeight < 2) hold(undefined);
    else if (p.scrollTop < followedTo.current) hold(held ?? latest);
  };
  const rows = useMemo(() => lines.map((line, i) => row(line, lines[i - 1])), [lines]);
  const follow = submitted((field) => {
    setParameters({ match: field('match'), worker: field('worker') });
    setTurn(turn + 1);
  });
  const note = held && latest.total > total
    ? html`<span class="buttons"><button onClick=${() => hold(undefined)}>Show ${plural(latest.total - total, 'new line')}</button></span>`
    : open && html`<span class="dot good">Following</span>`;
  return html`
    <form class="card tools" onSubmit=${follow}>
      <label>Worker <select name="worker">
        <option value="">all</option>${workers.map((w) => html`<option defaultSelected=${String(w.id) === worker}>${w.id}</option>`)}
      </select></label>
      <label class="wide">Lines that contain <input name="match" type="search" defaultValue=${match} /></label>
      <button type="submit" class="primary">${open ? 'Apply' : 'Follow'}</button>
      <button type="button" disabled=${!open} onClick=${() => setTurn(0)}>Stop</button>
    </form>
    <${Outcome} of=${{ trouble }} />
    <${Card} title="Logs" note=${html`<span class="steady">${note}</span>`}>
      <div class="pane" ref=${pane} tabindex="0" onScroll=${scrolled}>${rows.length ? rows : html`<${NoLines} key=${query} match=${match} />`}</div>
    <//>`;
}
