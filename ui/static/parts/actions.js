// Activate, deactivate, rebalance and kill.
import { go, link } from '../address.js';
import { post, topologyPath } from '../api.js';
import { useTask } from '../live.js';
import { html, useState } from '../view.js';
import { Outcome, Warnings } from './basics.js';
import { Confirm, numberOf, swapNotes, WaitField } from './confirm.js';

/** @typedef {import('./confirm.js').Act} Act */

/** For this many milliseconds, figures may still show a worker as reporting that has just failed to confirm an order. */
const figuresAge = 4000;

/** Says why a session cannot change a topology, if it cannot. @param {Session} session */
export function barOf({ role, local }) {
  if (local) return 'A local run is started and stopped in its terminal.';
  return role === 'admin' || role === 'deploy' ? '' : `This session has the role ${role}, so it can change nothing. For that, sign in with a deploy or admin token.`;
}

/** Activate and Deactivate are two buttons, so that a second click cannot undo the first. @param {{figures: Figures, refresh: () => void}} props */
export function Actions({ figures: { name, status, components, workers }, refresh }) {
  const [asking, ask] = useState('');
  const [pending, setPending] = useState({ ids: /** @type {number[]} */ ([]), at: 0 });
  const task = useTask();
  const own = components.filter((c) => !c.system);
  const inactive = status === 'inactive';
  /** @param {string} command */
  const turn = (command) => () => task.run(async () => {
    setPending({ ids: (await post(topologyPath(name, command))).pending ?? [], at: Date.now() });
    refresh();
  });
  const unheard = pending.ids.filter((id) => Date.now() - pending.at < figuresAge || workers.some((w) => w.id === id && !w.reporting));
  if (unheard.length < pending.ids.length) setPending({ ...pending, ids: unheard });
  /** @type {Act} */
  const rebalance = async (field) => {
    const executors = Object.fromEntries(own.map((c) => [c.id, numberOf(field(`executors.${c.id}`))]));
    const done = await post(topologyPath(name, 'rebalance'), { wait_secs: numberOf(field('wait')), workers: numberOf(field('workers')), executors });
    return ['Rebalanced.', ...swapNotes(done)].join(' ');
  };
  /** @type {Act} */
  const kill = async (field) => {
    const { drained, unreached } = await post(topologyPath(name, 'kill'), { wait_secs: numberOf(field('wait')), purge: field('purge') !== '' });
    if (`${location.pathname}/`.startsWith(`/${topologyPath(name)}/`)) go(link(''));
    return ['Killed.', ...swapNotes({ drained }), unreached && `Its workers on these nodes stop when those answer again: ${unreached.join(', ')}.`].join(' ');
  };
  const close = () => {
    ask('');
    refresh();
  };
  return html`
    <div class="actions">
      <button class=${inactive ? 'primary' : ''} disabled=${task.busy || !inactive} onClick=${turn('activate')}>Activate</button>
      <button disabled=${task.busy || inactive} onClick=${turn('deactivate')}>Deactivate</button>
      <button onClick=${() => ask('rebalance')}>Rebalance…</button>
      <button class="loss" onClick=${() => ask('kill')}>Kill…</button>
    </div>
    <${Outcome} of=${task} /><${Warnings} of=${unheard.map((id) => `Worker ${id} has not confirmed it, and follows when it is heard again.`)} />
    ${asking === 'rebalance' && html`
      <${Confirm} verb="Rebalance" topology=${name} act=${rebalance} close=${close}>
        <p>New workers take over from the present ones. A field that is left empty stays as it is.</p>
        <label>Workers <input name="workers" type="number" min="1" placeholder=${workers.length} /></label>
        ${own.map((c) => html`<label><span>Executors of <b>${c.id}</b></span><input name="executors.${c.id}" type="number" min="1" placeholder=${c.executors || c.tasks} /></label>`)}
        <${WaitField} />
      <//>`}
    ${asking === 'kill' && html`
      <${Confirm} verb="Kill" topology=${name} danger act=${kill} close=${close}>
        <p>Its workers stop. Its positions, state, savepoints and rejected tuples are kept, and the next submit resumes them.</p>
        <label>Discard those too, for good <input name="purge" type="checkbox" /></label>
        <${WaitField} />
      <//>`}`;
}
