// A topology's versions and savepoints, and going back to one.
import { messageOf, post, topologyPath } from '../api.js';
import { clock } from '../format.js';
import { usePoll, useTask } from '../live.js';
import { barOf } from '../parts/actions.js';
import { Card, Outcome, pill, submitted } from '../parts/basics.js';
import { Confirm } from '../parts/confirm.js';
import { Rewind, Rollback } from '../parts/plans.js';
import { table } from '../parts/table.js';
import { html, useState } from '../view.js';

/** @template Row @typedef {import('../parts/table.js').Column<Row>} Column */

/** @type {Column<PastVersion>[]} */
const versionColumns = [
  ['Version', (v) => v.version], ['Outcome', (v) => pill(v.outcome)], ['Time', (v) => clock(v.time)], ['By', (v) => v.by ?? '–'],
  ['Hash', (v) => html`<code>${v.hash.slice(0, 12)}</code>`], ['Same as', (v) => v.rolls_back_to ?? '–'],
];

/** @type {Column<Savepoint>[]} */
const savepointColumns = [
  ['Savepoint', (p) => p.label], ['Time', (p) => clock(p.time)], ['Version', (p) => p.version || '–'], ['Expires', (p) => (p.expires ? clock(p.expires) : 'never')],
  ['Copies', (p) => (p.unusable ? html`<span class="wrap loss">unusable: ${p.unusable}</span>` : p.copies)],
];

/** @param {{name: string, refresh: () => void}} props */
function Take({ name, refresh }) {
  const task = useTask();
  const take = submitted((field) => task.run(async () => {
    await post(topologyPath(name, 'savepoints'), { label: field('label') });
    refresh();
  }));
  return html`
    <form class="tools" onSubmit=${take}>
      <label>Label <input name="label" required autocomplete="off" autocapitalize="off" /></label>
      <button type="submit" class="primary" disabled=${task.busy}>${task.busy ? 'Taking…' : 'Take a savepoint'}</button>
      <${Outcome} of=${task} />
    </form>`;
}

/** @param {{name: string, label: string, close: () => void}} props */
function Delete({ name, label, close }) {
  const act = () => post(topologyPath(name, 'savepoints', 'delete'), { label }).then(() => 'Deleted.');
  return html`<${Confirm} verb="Delete" object="savepoint ${label}" topology=${name} danger act=${act} close=${close}><p>There can then be no rewind to it.</p><//>`;
}

/** @param {TabProps} props */
export function Versions({ figures: { name }, session }) {
  /** @type {ReturnType<typeof usePoll<Timeline>>} */
  const { data, error, refresh } = usePoll(topologyPath(name, 'timeline'));
  const [dialog, open] = useState(/** @type {Children} */ (null));
  const close = () => {
    open(null);
    refresh();
  };
  const [versions, savepoints] = [data?.versions?.toReversed() ?? [], data?.savepoints?.toReversed() ?? []];
  const [mayChange, failures] = [!barOf(session), versions.filter((v) => v.failure)];
  /** @type {Column<PastVersion>} */
  const rollback = ['Actions', (v) => html`
    <button disabled=${!['replaced', 'killed'].includes(v.outcome)} aria-label="Roll back to version ${v.version}"
      onClick=${() => open(html`<${Rollback} name=${name} version=${v.version} close=${close} />`)}>Roll back…</button>`];
  /** @type {Column<Savepoint>} */
  const rewind = ['Actions', ({ label, unusable }) => html`
    <button disabled=${Boolean(unusable)} aria-label="Rewind to ${label}" onClick=${() => open(html`<${Rewind} name=${name} label=${label} close=${close} />`)}>Rewind…</button>${' '}
    <button class="loss" aria-label="Delete ${label}" onClick=${() => open(html`<${Delete} name=${name} label=${label} close=${close} />`)}>Delete…</button>`];
  return html`
    <${Outcome} of=${{ trouble: error && messageOf(error) }} />
    ${data && html`
      <${Card} title="Versions" note="a rollback keeps today's state">
        ${table(versions, mayChange ? [...versionColumns, rollback] : versionColumns, 'None is recorded.', (v) => v.version)}
        ${failures.map((v) => html`<details key=${v.version} class="fault"><summary>Why version ${v.version} failed</summary><pre>${v.failure}</pre></details>`)}
      <//>
      <${Card} title="Savepoints" note="a rewind keeps today's code">
        ${mayChange && html`<${Take} name=${name} refresh=${refresh} />`}
        ${table(savepoints, mayChange ? [...savepointColumns, rewind] : savepointColumns, 'It has no savepoints yet.', (p) => p.label)}
      <//>`}
    ${dialog}`;
}
