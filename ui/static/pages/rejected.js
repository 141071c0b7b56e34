// The tuples that were set aside, by their causes and one by one. The address holds the search and the chosen group.
import { componentLink, link, parameter, setParameters } from '../address.js';
import { messageOf, topologyPath } from '../api.js';
import { clock, count, plural, since } from '../format.js';
import { usePoll } from '../live.js';
import { Card, Empty, Notice, Outcome, submitted, Warnings } from '../parts/basics.js';
import { Frame } from '../parts/frame.js';
import { CopyButton } from '../parts/reading.js';
import { useRejections } from '../parts/rejections.js';
import { numbers, table } from '../parts/table.js';
import { html, useEffect, useMemo, useState } from '../view.js';

const [pageSize, firstGroups] = [100, 10];

/** @typedef {ReturnType<typeof useRejections>['buttons']} Buttons */

/** @param {{name: string, found: RejectedGroups, search: string, chosen: string, buttons: Buttons}} props */
function Groups({ name, found: { groups, total, last }, search, chosen, buttons }) {
  const [limit, setLimit] = useState(firstGroups);
  const all = html`<span class="buttons">${buttons({ selection: { search, until: last }, total }, search ? ' matches' : ' all')}</span>`;
  return html`
    <${Card} title="Causes" note=${all}>
      ${groups.slice(0, limit).map((g) => html`
        <article class="entry" key=${g.id} aria-current=${g.id === chosen ? 'true' : undefined}>
          <div>
            <a href=${link(topologyPath(name, 'rejected'), { search, group: g.id })}><code>${g.cause || '(no cause was given)'}</code></a>
            <small><b>${plural(g.count, 'tuple')}</b> in ${g.component}, the latest ${since(g.last)} ago</small>
          </div>
          <span class="buttons">${buttons({ selection: { search, group: g.id, until: g.last }, total: g.count, cause: g.cause })}</span>
        </article>`)}
      ${groups.length > limit && html`<p class="more">${count(limit)} of ${count(groups.length)} <button onClick=${() => setLimit(limit * 4)}>Show more</button></p>`}
    <//>`;
}

/** @param {{name: string, t: Rejected, running: boolean, buttons: Buttons}} props */
const TupleView = ({ name, t, running, buttons }) => html`
  <article class="fault">
    <header>
      <code class="loss">${t.headline ?? t.cause}</code>
      <span class="buttons">
        <span>${running ? html`<a href=${componentLink(name, t.component)}>${t.component}</a>` : t.component}, task ${t.task} · ${clock(t.time)}</span>
        <${CopyButton} value=${t.tuple} />${buttons({ selection: { ids: [t.id] }, total: 1, cause: t.headline ?? t.cause })}
      </span>
    </header>
    <pre>${JSON.stringify(t.tuple)}</pre>
    ${t.headline && html`<details><summary>Whole cause</summary><pre>${t.cause}</pre></details>`}
  </article>`;

/** @param {{name: string, running: boolean, session: Session}} props */
function RejectedTuples({ name, running, session }) {
  const [search, group] = ['search', 'group'].map(parameter);
  // An older page is of the tuples up to a fixed time, so that new ones do not push it on. Skips has the start of each page so far.
  const [paging, setPaging] = useState({ until: '', skips: /** @type {number[]} */ ([]) });
  const newest = () => setPaging({ until: '', skips: [] });
  useEffect(newest, [search, group]);
  const skip = paging.skips.at(-1) ?? 0;
  const every = search ? 60000 : 10000; // a search reads every tuple
  /** @type {ReturnType<typeof usePoll<RejectedGroups>>} */
  const causes = usePoll(`${topologyPath(name, 'rejected', 'groups')}?${new URLSearchParams({ search })}`, { every });
  // Until the next answer the causes are those of the last search, and their buttons must act on what they show.
  const searched = useMemo(() => search, [causes.data]);
  const query = new URLSearchParams({ search, group, until: paging.until, skip: String(skip), last: String(pageSize) });
  /** @type {ReturnType<typeof usePoll<{tuples: Rejected[], earlier?: number, warnings?: string[]}>>} */
  const page = usePoll(`${topologyPath(name, 'rejected')}?${query}`, { every, exact: true });
  const { buttons, outcome } = useRejections(name, running, session, () => [causes, page].forEach((poll) => poll.refresh()));
  const { tuples = [], earlier = 0, warnings } = page.data ?? {};
  useEffect(() => void (page.data && tuples.length === 0 && skip > 0 && newest()), [page.data]);
  const error = causes.error ?? page.error;
  const older = () => setPaging({ until: paging.until || (tuples.at(-1)?.time ?? ''), skips: [...paging.skips, skip + tuples.length] });
  const newer = () => (paging.skips.length > 1 ? setPaging({ ...paging, skips: paging.skips.slice(0, -1) }) : newest());
  const pager = tuples.length > 0 && html`
    <span class="buttons">
      ${count(skip + 1)} to ${count(skip + tuples.length)} of ${count(skip + tuples.length + earlier)}
      ${skip + earlier > 0 && html`<button disabled=${!skip} onClick=${newer}>Newer</button><button disabled=${!earlier} onClick=${older}>Older</button>`}
    </span>`;
  const none = search ? `No stored tuple or cause contains “${search}”.` : group ? 'No tuple of this cause is left.' : 'No tuple is set aside.';
  return html`
    <form class="card tools" onSubmit=${submitted((field) => setParameters({ search: field('search') }))}>
      <label class="wide">Tuples or causes that contain <input name="search" type="search" defaultValue=${search} /></label>
      <button type="submit" class="primary">Search</button>
    </form>
    <${Outcome} of=${{ trouble: error && messageOf(error) }} /><${Warnings} of=${warnings} />${outcome}
    ${Boolean(causes.data?.total) && html`<${Groups} name=${name} found=${causes.data} search=${searched} chosen=${group} buttons=${buttons} />`}
    <${Card} title="Rejected tuples" note=${pager}>
      ${group && html`<p class="more">Of one cause only. <a href=${link(topologyPath(name, 'rejected'), { search })}>Show all</a></p>`}
      ${tuples.toReversed().map((t) => html`<${TupleView} key=${t.id} name=${name} t=${t} running=${running} buttons=${buttons} />`)}
      ${tuples.length === 0 && !error && html`<${Empty}>${page.data ? none : 'Reading…'}<//>`}
    <//>`;
}

/** @param {TabProps} props */
export const RejectedTab = ({ figures: { name }, session }) => html`<${RejectedTuples} name=${name} running=${true} session=${session} />`;

/** What a topology that is not running has left. @param {{name: string, session: Session}} props */
export function KilledPage({ name, session }) {
  const poll = usePoll('session');
  return html`
    <${Frame} trail=${[[name], ['Rejected']]} poll=${poll} session=${session}>
      <div class="title"><h1>${name}</h1><span class="pill calm">not running</span></div>
      <${Notice} tone="calm">Rejected tuples outlast their topology. A resend needs their bolts, so submit it again for that.<//>
      <${RejectedTuples} name=${name} running=${false} session=${session} />
    <//>`;
}

/** The killed topologies that have rejected tuples, if there are any. */
export function LeftRejected() {
  /** @type {RejectedCount[] | undefined} */
  const left = usePoll('rejected?killed=true', { every: 10000 }).data;
  return left && left.length > 0 && html`<${Card} title="Rejected tuples of killed topologies">${table(left, [
    ['Name', (t) => html`<a href=${link(topologyPath(t.name, 'rejected'))}>${t.name}</a>`],
    numbers('Tuples', (t) => t.count), ['Latest', (t) => (t.last ? `${since(t.last)} ago` : 'cannot be read')],
  ])}<//>`;
}
