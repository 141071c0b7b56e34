// The dialog that starts an operation, and the notices that follow one to its end.
import { clock } from '../format.js';
import { dismiss, operate, useOperations } from '../operations.js';
import { html, useLayoutEffect, useRef, useState } from '../view.js';
import { Outcome, submitted } from './basics.js';

/** @typedef {(field: (name: string) => string) => Promise<string>} Act */

/** @param {string} text */
export const numberOf = (text) => (text ? Number(text) : undefined);

export const WaitField = () => html`<label>Longest wait for tuples in flight, in seconds <input name="wait" type="number" min="0" step="any" placeholder="time-out" /></label>`;

/** @param {Swapped} swapped */
export const swapNotes = ({ drained, lost_memory: lost, warnings = [] }) =>
  [!drained && 'Some tuples were still in flight.', lost && `What these held in memory is gone: ${lost.join(', ')}.`, ...warnings].filter(Boolean);

/**
 * It closes when the operation succeeds. Closing it sooner does not stop that.
 * @param {{topology: string, verb: string, object?: string, danger?: boolean, ready?: boolean, act: Act, close: () => void, children: Children}} props
 */
export function Confirm({ topology, verb, object = topology, danger, ready = true, act, close, children }) {
  const dialog = useRef(/** @type {HTMLDialogElement | null} */ (null));
  const [id, setId] = useState(0);
  const operation = useOperations().find((o) => o.id === id);
  const [title, busy] = [`${verb} ${object}`, operation && !operation.ended];
  useLayoutEffect(() => dialog.current?.showModal(), []);
  useLayoutEffect(() => void (operation?.said && dialog.current?.close()), [operation]);
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${close}>
      <form onSubmit=${submitted((field) => setId(operate(topology, title, () => act(field))))}>
        <h2>${title}?</h2>
        ${children}
        <${Outcome} of=${{ trouble: operation?.trouble }} />
        <footer>
          <button type="button" autofocus onClick=${() => dialog.current?.close()}>${operation ? 'Close' : 'Cancel'}</button>
          <button type="submit" class=${danger ? 'danger' : 'primary'} disabled=${busy || !ready}>${busy ? 'Working…' : verb}</button>
        </footer>
      </form>
    </dialog>`;
}

export const Operations = () => html`<aside class="operations" aria-label="Operations" aria-live="polite">${useOperations().map(({ id, title, ended, said, trouble }) => html`
  <div key=${id} class="notice ${trouble ? 'bad' : ended ? 'good' : 'calm'}">
    <p><b>${title}</b> ${ended ? `${trouble ? 'failed' : 'ended'} at ${clock(ended)}.` : 'is under way…'}<br />${trouble ?? said}</p>
    ${ended && html`<button onClick=${() => dismiss(id)}>Dismiss</button>`}
  </div>`)}</aside>`;
