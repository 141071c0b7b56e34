// The settings that a running topology follows.
import { messageOf, post, topologyPath } from '../api.js';
import { usePoll, useTask } from '../live.js';
import { Card, Empty, Outcome, submitted, Warnings } from '../parts/basics.js';
import { html } from '../view.js';

/** The node checks a value, so that it is refused in the same words as by `gale set`. @param {{name: string, knob: Knob, mayChange: boolean, refresh: () => void}} props */
function KnobView({ name, knob, mayChange, refresh }) {
  const { key, value } = knob;
  const task = useTask();
  /** @param {string[]} path @param {object} body @param {string} said */
  const change = (path, body, said) => task.run(async () => {
    await post(topologyPath(name, ...path), body);
    refresh();
    return `${said} Tasks follow it within a second.`;
  });
  const set = submitted((field) => change(['knobs'], { key, value: field('value') }, `${key} is set.`));
  const reset = () => change(['knobs', 'reset'], { key }, `${key} has its default again.`);
  const choices = knob.choices ?? (knob.type === 'bool' ? ['true', 'false'] : undefined);
  const label = `New value of ${key}`;
  return html`
    <article class="entry" aria-label=${key}>
      <div>
        <span><b>${key}</b> ${value ? html`<code>${value}</code>` : html`<i>${knob.set ? 'empty' : 'not set'}</i>`}</span>
        <small>It takes ${knob.takes}. ${knob.default && (knob.set ? html`Its default is <code>${knob.default}</code>.` : 'This is its default.')}</small>
      </div>
      ${mayChange && html`
        <form class="buttons" onSubmit=${set}>
          ${choices
            ? html`<select key=${value} name="value" aria-label=${label}>${choices.map((c) => html`<option value=${c} defaultSelected=${c === value}>${c}</option>`)}</select>`
            : html`<input name="value" aria-label=${label} placeholder=${value} autocomplete="off" autocapitalize="off" />`}
          <button type="submit" class="primary">Set</button>
          <button type="button" disabled=${!knob.set} onClick=${reset}>Reset</button>
        </form>`}
      <${Warnings} of=${[knob.problem]} /><${Outcome} of=${task} />
    </article>`;
}

/** @param {TabProps} props */
export function Knobs({ figures: { name }, session }) {
  /** @type {ReturnType<typeof usePoll<Knob[]>>} */
  const { data, error, refresh } = usePoll(topologyPath(name, 'knobs'));
  const mayChange = ['admin', 'deploy'].includes(session.role);
  return html`
    <${Outcome} of=${{ trouble: error && messageOf(error) }} />
    <${Card} title="Knobs">
      ${data?.map((knob) => html`<${KnobView} key=${knob.key} name=${name} knob=${knob} mayChange=${mayChange} refresh=${refresh} />`)}
      ${!data?.length && html`<${Empty}>${data ? 'This topology has no knobs. A knobs spout lists them.' : 'Reading…'}<//>`}
    <//>`;
}
