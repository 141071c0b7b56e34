// A topology's first screen, and the figures of its components.
import { chosenWindow, componentLink, windows } from '../address.js';
import { topologyPath } from '../api.js';
import { bytes, count, duration, ifReporting, lag } from '../format.js';
import { usePoll, useStatus } from '../live.js';
import { Answers } from '../parts/answers.js';
import { Card, losses, pill, Stats, Warnings } from '../parts/basics.js';
import { Autoscaling, useMarks } from '../parts/changes.js';
import { Charts } from '../parts/charts.js';
import { EventTime } from '../parts/eventtime.js';
import { TopologyGraph } from '../parts/graph.js';
import { boltColumns, spoutColumns, Windows } from '../parts/measures.js';
import { numbers, table } from '../parts/table.js';
import { html } from '../view.js';

/** @param {string[] | undefined} bolts those whose own memory transactions do not cover */
const memoryNotice = (bolts) => bolts && `What these bolts keep in their own memory is outside the guarantee, and is lost in a rollback or a restart: ${bolts.join(', ')}. `
  + 'Keep it in managed state, or mark those that keep nothing as stateless.';

/** @param {TabProps} props */
export function OverviewTab({ figures, session }) {
  const { name, components, commits } = figures;
  const [chosen, history] = [chosenWindow(), topologyPath(name, 'history')];
  /** @type {(Past | undefined)[]} */
  const [recent, longer] = [usePoll(`${history}?window=10m`).data, usePoll(chosen !== '10m' && `${history}?window=${chosen}`, { every: 10000 }).data];
  const status = useStatus(figures, session);
  const marks = useMarks(name, session, status);
  /** @type {import('../parts/table.js').Column<ComponentFigures>[]} */
  const named = [['Name', (c) => html`<a href=${componentLink(name, c.id)}>${c.id}</a> ${c.now.silent && pill('silent')}`], numbers('Tasks', (c) => c.tasks)];
  return html`
    <${Warnings} of=${[status?.transactions?.paused, ...(status?.waiting ?? []).map((w) => `Some tasks have no worker: ${w.reason}`), memoryNotice(status?.outside_guarantee)]} />
    <${Answers} figures=${figures} recent=${recent?.points ?? []} session=${session} />
    <${Card} title="Graph" note="over the last ten seconds"><${TopologyGraph} figures=${figures} /><//>
    <${Charts} past=${chosen === '10m' ? recent : longer} now=${figures.now} marks=${marks} commits=${Boolean(commits)} />
    <${Autoscaling} name=${name} status=${status} />
    <${EventTime} name=${name} components=${components} status=${status} />
    <${Card} title="Spouts" note=${windows[chosen]}>
      ${table(components.filter((c) => c.kind === 'spout'), [
        ...named, ...spoutColumns, ['Pending', (c) => ifReporting(c.now, count(c.now.pending)), (c) => c.now.pending], ['Lag', (c) => lag(c.now.lag)],
      ])}
    <//>
    <${Card} title="Bolts" note=${windows[chosen]}>${table(components.filter((c) => c.kind !== 'spout'), [...named, ...boltColumns])}<//>
    ${commits && html`<${Card} title="Transactions"><${Stats} of=${[
      ['Committed', count(commits.total)], ['Commit p50', duration(commits.time.p50_ns)], ['Commit p99', duration(commits.time.p99_ns)],
      ['Rolled back', losses(commits.roll_backs)], ['State', bytes(commits.state_bytes)],
    ]} /><//>`}
    <${Windows} of=${figures.windows} columns=${spoutColumns} />`;
}
