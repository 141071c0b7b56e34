// The logs of all of a topology's workers, as they are written.
import { topologyPath } from '../api.js';
import { clock } from '../format.js';
import { useStream } from '../live.js';
import { Card, Empty, Outcome, submitted } from '../parts/basics.js';
import { html, useLayoutEffect, useMemo, useRef, useState } from '../view.js';

const kept = 1000;

/** The lines of a stack have the time of the line that they follow, which is shown once. @param {LogLine} line @param {LogLine} [before] */
function row({ time, worker, level = '', text, warning }, before) {
  const continues = before && before.time === time && before.worker === worker && !text?.startsWith('msg=');
  return html`
    <div class="row ${continues ? 'continues' : ''}" data-level=${warning ? 'WARN' : level.toUpperCase()}>
      <span>${clock(time)}</span><span>${worker && `worker ${worker} ${level.padEnd(5)}`}</span><code>${warning ?? text}</code>
    </div>`;
}

/** @param {TabProps} props */
export function Logs({ figures: { name, workers } }) {
  /** @param {Record<string, string>} filter @returns {{path: string} | undefined} */
  const sourceOf = (filter) => ({ path: `${topologyPath(name, 'logs')}?${new URLSearchParams({ follow: 'true', lines: '300', ...filter })}` });
  const [source, setSource] = useState(() => sourceOf({}));
  const { value: lines, open, trouble } = useStream(source, /** @type {LogLine[]} */ ([]), (all, /** @type {LogLine[]} */ more) => [...all, ...more].slice(-kept));
  const pane = useRef(/** @type {HTMLElement | null} */ (null));
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) pane.current?.scrollTo(0, pane.current.scrollHeight);
  }, [lines]);
  /** @param {{target: HTMLElement}} event */
  const scrolled = ({ target }) => (atEnd.current = target.scrollHeight - target.scrollTop - target.clientHeight < 40);
  const rows = useMemo(() => lines.map((line, i) => row(line, lines[i - 1])), [lines]);
  return html`
    <form class="card tools" onSubmit=${submitted((field) => setSource(sourceOf({ match: field('match'), worker: field('worker') })))}>
      <label>Worker <select name="worker"><option value="">all</option>${workers.map((w) => html`<option>${w.id}</option>`)}</select></label>
      <label class="wide">Lines that contain <input name="match" type="search" /></label>
      <button type="submit" class="primary">${open ? 'Apply' : 'Follow'}</button>
      <button type="button" disabled=${!open} onClick=${() => setSource(undefined)}>Stop</button>
    </form>
    <${Outcome} of=${{ trouble }} />
    <${Card} title="Logs" note=${open && html`<span class="dot good">Following</span>`}>
      <div class="pane" ref=${pane} tabindex="0" onScroll=${scrolled}>${rows.length ? rows : html`<${Empty}>No lines yet.<//>`}</div>
    <//>`;
}
