// Activate, deactivate, rebalance and kill.
import { go, link } from '../address.js';
import { post, topologyPath } from '../api.js';
import { useTask } from '../live.js';
import { html, useLayoutEffect, useRef, useState } from '../view.js';
import { Outcome, submitted } from './basics.js';

/** @typedef {(field: (name: string) => string) => Promise<string | void>} Act */

/** @param {{verb: string, name: string, act: Act, close: (said?: string) => void, children: Children}} props */
function Confirm({ verb, name, act, close, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const task = useTask();
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const confirm = submitted((field) => task.run(async () => {
    const said = await act(field);
    dialog.current?.close(said ?? '');
  }));
  return html`
    <dialog ref=${dialog} aria-label="${verb} ${name}" onClose=${() => close(dialog.current?.returnValue)}>
      <form onSubmit=${confirm}>
        <h2>${verb} ${name}?</h2>
        ${children}
        <label>Longest wait for tuples in flight, in seconds <input name="wait" type="number" min="0" step="any" placeholder="time-out" /></label>
        <${Outcome} of=${task} />
        <footer>
          <button type="button" autofocus onClick=${() => dialog.current?.close()}>${task.busy ? 'Close' : 'Cancel'}</button>
          <button type="submit" class=${verb === 'Kill' ? 'danger' : 'primary'} disabled=${task.busy}>${task.busy ? 'Working…' : verb}</button>
        </footer>
      </form>
    </dialog>`;
}

/** @param {string} text */
const numberOf = (text) => (text ? Number(text) : undefined);

/** @param {{figures: Figures, refresh: () => void}} props */
export function Actions({ figures: { name, status, components, workers }, refresh }) {
  const [asking, ask] = useState('');
  const task = useTask();
  const own = components.filter((c) => !c.system);
  const inactive = status === 'inactive';
  const toggle = () => task.run(async () => {
    const { pending } = await post(topologyPath(name, inactive ? 'activate' : 'deactivate'));
    refresh();
    return pending && `Workers ${pending.join(', ')} have not confirmed it yet.`;
  });
  /** @type {Act} */
  const rebalance = async (field) => {
    const executors = Object.fromEntries(own.map((c) => [c.id, numberOf(field(`executors.${c.id}`))]));
    const done = await post(topologyPath(name, 'rebalance'), { wait_secs: numberOf(field('wait')), workers: numberOf(field('workers')), executors });
    return `Rebalanced.${done.drained ? '' : ' Some tuples were still in flight.'}${done.lost_memory ? ` What these held in memory is gone: ${done.lost_memory.join(', ')}.` : ''}`;
  };
  /** @type {Act} */
  const kill = async (field) => {
    await post(topologyPath(name, 'kill'), { wait_secs: numberOf(field('wait')), purge: field('purge') !== '' });
    go(link(''));
  };
  /** @param {string} [said] */
  const close = (said) => {
    ask('');
    refresh();
    task.run(async () => said);
  };
  return html`
    <div class="actions">
      <button class=${inactive ? 'primary' : ''} disabled=${task.busy} onClick=${toggle}>${inactive ? 'Activate' : 'Deactivate'}</button>
      <button onClick=${() => ask('rebalance')}>Rebalance…</button>
      <button class="loss" onClick=${() => ask('kill')}>Kill…</button>
    </div>
    <${Outcome} of=${task} />
    ${asking === 'rebalance' && html`
      <${Confirm} verb="Rebalance" name=${name} act=${rebalance} close=${close}>
        <p>New workers take over from the present ones. A field that is left empty stays as it is.</p>
        <label>Workers <input name="workers" type="number" min="1" placeholder=${workers.length} /></label>
        ${own.map((c) => html`<label><span>Executors of <b>${c.id}</b></span><input name="executors.${c.id}" type="number" min="1" placeholder=${c.executors || c.tasks} /></label>`)}
      <//>`}
    ${asking === 'kill' && html`
      <${Confirm} verb="Kill" name=${name} act=${kill} close=${close}>
        <p>Its workers stop. Its positions, state and rejected tuples are kept, and the next submit resumes them.</p>
        <label>Discard those too, for good <input name="purge" type="checkbox" /></label>
      <//>`}`;
}
