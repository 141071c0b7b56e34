// The settings that a running topology follows.
import { post, topologyPath } from '../api.js';
import { usePoll, useTask } from '../live.js';
import { Card, Empty, Outcome, submitted } from '../parts/basics.js';
import { table } from '../parts/table.js';
import { html } from '../view.js';

/** @param {TabProps} props */
export function Knobs({ figures: { name }, session }) {
  /** @type {ReturnType<typeof usePoll<Controls>>} */
  const { data, refresh } = usePoll(topologyPath(name, 'controls'));
  const task = useTask();
  /** @param {string} key */
  const set = (key) => submitted((field) => task.run(async () => {
    await post(topologyPath(name, 'knobs'), { key, value: field('value') });
    refresh();
    return `${key} is set. Tasks follow it within a second.`;
  }));
  /** @type {import('../parts/table.js').Column<[string, string | null]>[]} */
  const columns = [['Knob', ([key]) => key], ['Value', ([, value]) => (value === null ? html`<span class="soft">its default</span>` : html`<code>${value}</code>`)]];
  if (['admin', 'deploy'].includes(session.role)) {
    columns.push(['New value', ([key]) => html`
      <form onSubmit=${set(key)}><input name="value" aria-label="New value of ${key}" /> <button type="submit" disabled=${task.busy}>Set</button></form>`]);
  }
  return html`
    <${Card} title="Knobs">${data ? table(Object.entries(data.knobs), columns, 'This topology has no knobs. A knobs spout lists them.') : html`<${Empty}>Reading…<//>`}<//>
    <${Outcome} of=${task} />`;
}
