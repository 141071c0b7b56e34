// Resending and discarding rejected tuples.
import { post, topologyPath } from '../api.js';
import { count, plural } from '../format.js';
import { useTask } from '../live.js';
import { html, useEffect, useLayoutEffect, useRef, useState } from '../view.js';
import { Notice, submitted } from './basics.js';

/** @typedef {{selection: TupleSelection, total: number, cause?: string}} Choice */

/** @param {{total: number, done: number, rejected_again: number, refused?: Record<string, number>, unfinished?: string, warnings?: string[]}} resent */
function describeResend({ total, done, rejected_again: again, refused = {}, unfinished, warnings = [] }) {
  const rejected = again ? `, and ${count(again)} ${again === 1 ? 'was' : 'were'} rejected again` : '';
  const kept = Object.entries(refused).map(([why, n]) => `${count(n)} kept: ${why}.`);
  const outcome = `${count(done)} of ${plural(total, 'rejected tuple')} went through${rejected}.`;
  return [outcome, ...kept, ...(unfinished ? [`The rest stay stored: ${unfinished}.`] : []), ...warnings].join(' ');
}

/** @param {{choice: Choice, close: () => void, discard: () => void}} props */
function ConfirmDiscard({ choice, close, discard }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  useLayoutEffect(() => dialog.current?.showModal(), []);
  const confirm = submitted(() => {
    dialog.current?.close();
    discard();
  });
  return html`
    <dialog ref=${dialog} aria-label="Discard" onClose=${close}>
      <form onSubmit=${confirm}>
        <h2>Discard ${plural(choice.total, 'tuple')}?</h2>
        ${choice.cause && html`<code class="loss">${choice.cause}</code>`}
        <p>This is for good: not even a rewind brings ${choice.total === 1 ? 'it' : 'them'} back.</p>
        <footer>
          <button type="button" autofocus onClick=${() => dialog.current?.close()}>Cancel</button>
          <button type="submit" class="danger">Discard</button>
        </footer>
      </form>
    </dialog>`;
}

/**
 * Gives the buttons for any choice of tuples, and one place for the outcome. That takes the focus, since the row that was acted on goes away.
 * @param {string} name @param {boolean} running @param {Session} session @param {() => void} refresh
 */
export function useRejections(name, running, session, refresh) {
  const task = useTask();
  const [tone, setTone] = useState(/** @type {Tone} */ ('calm'));
  const [asking, ask] = useState(/** @type {Choice | undefined} */ (undefined));
  const place = useRef(/** @type {HTMLElement | null} */ (null));
  useEffect(() => void (task.busy && place.current?.focus()), [task.busy]);
  /** @param {string} verb @param {Choice} choice */
  const send = (verb, choice) => post(topologyPath(name, 'rejected', verb), choice.selection).finally(refresh);
  /** @param {Choice} choice */
  const resend = (choice) => task.run(async () => {
    const resent = await send('resend', choice);
    setTone(resent.done === resent.total ? 'good' : resent.done ? 'warn' : 'bad');
    return describeResend(resent);
  });
  /** @param {Choice} choice */
  const discard = (choice) => task.run(async () => {
    const { discarded, warnings = [] } = await send('discard', choice);
    setTone('calm');
    return [`Discarded ${plural(discarded, 'rejected tuple')}.`, ...warnings].join(' ');
  });
  /** @param {Choice} choice @param {string} [which] */
  const buttons = (choice, which = '') => ['admin', 'deploy'].includes(session.role) && html`
    ${running && html`<button disabled=${task.busy} onClick=${() => resend(choice)}>Resend${which}</button>`}
    <button class="loss" disabled=${task.busy} onClick=${() => ask(choice)}>Discard${which}…</button>`;
  const said = task.busy ? 'Working…' : task.trouble || task.said;
  const outcome = html`
    ${said && html`<div id="outcome" ref=${place} tabindex="-1"><${Notice} tone=${task.busy ? 'calm' : task.trouble ? 'bad' : tone}>${said}<//></div>`}
    ${asking && html`<${ConfirmDiscard} choice=${asking} close=${() => ask(undefined)} discard=${() => discard(asking)} />`}`;
  return { buttons, outcome };
}
