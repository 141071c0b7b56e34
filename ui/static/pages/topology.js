// A topology: its heading, its actions and its tabs.
import { link, viewQuery } from '../address.js';
import { Refusal, topologyPath } from '../api.js';
import { plural, since } from '../format.js';
import { usePoll } from '../live.js';
import { Actions, barOf } from '../parts/actions.js';
import { Notice, pill, ViewSwitches, Warnings } from '../parts/basics.js';
import { Frame } from '../parts/frame.js';
import { html } from '../view.js';
import { Knobs } from './knobs.js';
import { Logs } from './logs.js';
import { OverviewTab } from './overview.js';
import { KilledPage, RejectedTab } from './rejected.js';
import { State } from './state.js';
import { Tap } from './tap.js';
import { Trace } from './trace.js';
import { Versions } from './versions.js';
import { Workers } from './workers.js';

/** @param {Session} session @returns {[path: string, title: string, view: (props: TabProps) => Children][]} */
function tabsFor({ role, local }) {
  /** @type {ReturnType<typeof tabsFor>[]} */
  const [figures, data, stored] = [
    [['', 'Overview', OverviewTab], ['workers', 'Workers', Workers]],
    [['logs', 'Logs', Logs], ['tap', 'Tap', Tap], ['trace', 'Trace', Trace], ['knobs', 'Knobs', Knobs]],
    [['rejected', 'Rejected', RejectedTab], ['state', 'State', State], ['versions', 'Versions', Versions]],
  ];
  return role === 'metrics' ? figures : [...figures, ...data, ...(local ? [] : stored)];
}

/** @param {{name: string, tab: string, session: Session}} props */
export function TopologyPage({ name, tab, session }) {
  /** @type {ReturnType<typeof usePoll<Figures>>} */
  const poll = usePoll(`${topologyPath(name, 'figures')}?${viewQuery()}`, { every: 1000 });
  const [figures, tabs] = [poll.data, tabsFor(session)];
  const [, title = tab, View] = tabs.find(([path]) => path === tab) ?? [];
  const home = topologyPath(name);
  if (tab === 'rejected' && View && poll.error instanceof Refusal && poll.error.status === 404) return html`<${KilledPage} name=${name} session=${session} />`;
  return html`<${Frame} trail=${tab ? [[name, link(home)], [title]] : [[name]]} poll=${poll} session=${session}>${figures && html`
    <div class="title">
      <h1>${name}</h1>${pill(figures.status)}${figures.on_trial && pill('on trial')}
      <p>${figures.version && `version ${figures.version} · `}${figures.guarantee} · ${plural(figures.tasks, 'task')} on ${plural(figures.workers.length, 'worker')} · up ${since(figures.submitted)}</p>
      ${barOf(session) ? html`<p class="barred">${barOf(session)}</p>` : html`<${Actions} figures=${figures} refresh=${poll.refresh} />`}
    </div>
    <div class="tabs">
      <nav aria-label="Topology">
        ${tabs.map(([path, label]) => html`<a href=${link(path ? `${home}/${path}` : home)} aria-current=${path === tab ? 'page' : undefined}>${label}</a>`)}
      </nav>
      ${!tab && html`<${ViewSwitches} />`}
    </div>
    <${Warnings} of=${[figures.on_trial && `Version ${figures.version} is on trial: if it fails its first tuples, the version before it starts again.`, ...figures.warnings ?? []]} />
    ${View ? html`<${View} figures=${figures} session=${session} />` : html`<${Notice} tone="bad">This session has no such page.<//>`}`}<//>`;
}
