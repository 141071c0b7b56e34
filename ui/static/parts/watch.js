// The form that starts and stops a tap or a trace. The address holds what is watched, so a page that is opened with a rate starts by itself.
import { parameter, setParameters } from '../address.js';
import { topologyPath } from '../api.js';
import { plural } from '../format.js';
import { useStream } from '../live.js';
import { html, useMemo, useState } from '../view.js';
import { Outcome, submitted, Warnings } from './basics.js';

/**
 * @template T
 * @param {'tap' | 'trace'} kind @param {string} name @param {ComponentFigures[]} components
 * @param {T} empty @param {(value: T, line: Observation) => T} fold
 */
export function useWatch(kind, name, components, empty, fold) {
  const [chosen, choose] = useState(parameter('component') || components[0]?.id);
  // Each press of Start is a new turn, and 0 is stopped.
  const [turn, setTurn] = useState(1);
  const [component, stream, where, rate] = ['component', 'stream', 'where', 'rate'].map(parameter);
  const query = String(new URLSearchParams({ component: component || chosen, stream, where, rate }));
  const source = useMemo(() => (turn && (rate || where) ? { path: `${topologyPath(name, kind)}?${query}` } : undefined), [turn, query]);
  useMemo(() => component && choose(component), [component]);
  const { value, open, trouble } = useStream(source, { seen: empty, workers: 0, warning: '' }, (all, /** @type {Observation[]} */ lines) =>
    lines.reduce((last, line) => ({ seen: fold(last.seen, line), workers: line.watching ?? last.workers, warning: line.warning ?? last.warning }), all));
  const usualRate = kind === 'tap' ? '20' : '1';
  const start = submitted((field) => {
    setParameters({ component: chosen, stream: field('stream'), where: field('where'), rate: field('rate') || usualRate });
    setTurn(turn + 1);
  });
  const streams = components.find((c) => c.id === chosen)?.outputs ?? [];
  const form = html`
    <form class="card tools" onSubmit=${start}>
      <label>${kind === 'tap' ? 'Component' : 'Spout'}
        <select name="component" value=${chosen} onChange=${(/** @type {{target: HTMLSelectElement}} */ event) => choose(event.target.value)}>
          ${components.map((c) => html`<option value=${c.id}>${c.id}</option>`)}
        </select>
      </label>
      <label>Stream <input name="stream" list="streams" defaultValue=${stream} placeholder="all" size="10" /></label>
      <datalist id="streams">${streams.map((s) => html`<option value=${s.stream} />`)}</datalist>
      <label class="wide">Where <input name="where" defaultValue=${where} spellcheck=${false} autocapitalize="off" placeholder=${'status >= 500 || user == "ann"'} /></label>
      <label>Most per second <input name="rate" type="number" min="0.001" step="any" defaultValue=${rate || usualRate} /></label>
      <button type="submit" class="primary">${open ? 'Apply' : 'Start'}</button>
      <button type="button" disabled=${!open} onClick=${() => setTurn(0)}>Stop</button>
    </form>
    <${Outcome} of=${{ trouble }} /><${Warnings} of=${[value.warning]} />`;
  const note = open && value.workers > 0 && html`<span class="dot good">Watching ${plural(value.workers, 'worker')}</span>`;
  return { form, note, open, seen: value.seen };
}
