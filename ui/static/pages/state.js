// The size of a topology's state, and what a bolt has committed for one key.
import { parseExactly, request, topologyPath } from '../api.js';
import { bytes, count } from '../format.js';
import { usePoll, useStatus, useTask } from '../live.js';
import { Card, Empty, Outcome, Stats, submitted, tuple } from '../parts/basics.js';
import { html, useState } from '../view.js';

/** @param {{name: string, bolt: string, fields: string[]}} props */
function LookUp({ name, bolt, fields }) {
  const task = useTask();
  const [found, setFound] = useState(/** @type {{key: unknown, state: object} | undefined} */ (undefined));
  const look = submitted((field) => task.run(async () => {
    setFound(undefined);
    const key = new URLSearchParams(fields.map((id) => ['key', field(`key.${id}`)]));
    setFound(parseExactly(await (await request(`${topologyPath(name, 'state', bolt)}?${key}`)).text()));
  }));
  return html`
    <${Card} title=${bolt} note="committed state, by key">
      <form class="tools" onSubmit=${look}>
        ${fields.map((id) => html`<label class="wide">${id} <input name="key.${id}" /></label>`)}
        <button type="submit" class="primary" disabled=${task.busy}>Look up</button>
      </form>
      ${found && html`<article class="fault">${tuple(found.key)}<pre>${JSON.stringify(found.state, null, 2)}</pre></article>`}
    <//>
    <${Outcome} of=${task} />`;
}

/** @param {TabProps} props */
export function State({ figures, session }) {
  const { name, commits } = figures;
  const stored = useStatus(figures, session)?.stored;
  /** @type {Controls | undefined} */
  const controls = usePoll(topologyPath(name, 'controls')).data;
  const bolts = Object.entries(controls?.state_keys ?? {});
  return html`
    <${Card} title="State">
      ${commits && html`<${Stats} of=${[
        ['Size of one copy', bytes(commits.state_bytes)], ['Live copies', stored ? `${stored.copies} of ${stored.wanted_copies}` : '–'], ['Commits', count(commits.total)],
      ]} />`}
      ${controls && bolts.length === 0 && html`<${Empty}>No bolt of this topology has committed managed state.<//>`}
    <//>
    ${bolts.map(([bolt, fields]) => html`<${LookUp} key=${bolt} name=${name} bolt=${bolt} fields=${fields} />`)}`;
}
