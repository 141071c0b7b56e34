// The form that starts and stops a tap or a trace.
import { parameter } from '../address.js';
import { topologyPath } from '../api.js';
import { plural } from '../format.js';
import { useStream } from '../live.js';
import { html, useState } from '../view.js';
import { Outcome, submitted, Warnings } from './basics.js';

/**
 * @template T
 * @param {'tap' | 'trace'} kind @param {string} name @param {ComponentFigures[]} components
 * @param {T} empty @param {(value: T, line: Observation) => T} fold
 */
export function useWatch(kind, name, components, empty, fold) {
  const [source, setSource] = useState(/** @type {{path: string} | undefined} */ (undefined));
  const [chosen, choose] = useState(parameter('component') || components[0]?.id);
  const { value, open, trouble } = useStream(source, { seen: empty, workers: 0, warning: '' }, (all, /** @type {Observation[]} */ lines) =>
    lines.reduce((last, line) => ({ seen: fold(last.seen, line), workers: line.watching ?? last.workers, warning: line.warning ?? last.warning }), all));
  const start = submitted((field) => {
    const query = new URLSearchParams({ component: chosen, stream: field('stream'), rate: field('rate') });
    for (const condition of field('where').split('&&')) if (condition.trim()) query.append('where', condition.trim());
    setSource({ path: `${topologyPath(name, kind)}?${query}` });
  });
  const streams = components.find((c) => c.id === chosen)?.outputs ?? [];
  const form = html`
    <form class="card tools" onSubmit=${start}>
      <label>${kind === 'tap' ? 'Component' : 'Spout'}
        <select name="component" value=${chosen} onChange=${(/** @type {{target: HTMLSelectElement}} */ event) => choose(event.target.value)}>
          ${components.map((c) => html`<option value=${c.id}>${c.id}</option>`)}
        </select>
      </label>
      <label>Stream <input name="stream" list="streams" placeholder="all" size="10" /></label>
      <datalist id="streams">${streams.map((s) => html`<option value=${s.stream} />`)}</datalist>
      <label class="wide">Where <input name="where" placeholder=${'status>=500 && path~/api'} /></label>
      <label>Most per second <input name="rate" type="number" min="0.001" step="any" defaultValue=${kind === 'tap' ? 20 : 1} /></label>
      <button type="submit" class="primary">${open ? 'Apply' : 'Start'}</button>
      <button type="button" disabled=${!open} onClick=${() => setSource(undefined)}>Stop</button>
    </form>
    <${Outcome} of=${{ trouble }} /><${Warnings} of=${[value.warning]} />`;
  const note = open && value.workers > 0 && html`<span class="dot good">Watching ${plural(value.workers, 'worker')}</span>`;
  return { form, note, open, seen: value.seen };
}
