// The tuples that were set aside, and sending them through again.
import { componentLink } from '../address.js';
import { messageOf, post, topologyPath } from '../api.js';
import { clock, count } from '../format.js';
import { usePoll, useTask } from '../live.js';
import { Card, Empty, Outcome, tuple, Warnings } from '../parts/basics.js';
import { html } from '../view.js';

/** @param {TabProps} props */
export function RejectedTab({ figures: { name }, session }) {
  /** @type {ReturnType<typeof usePoll<{tuples: Rejected[], earlier?: number, warnings?: string[]}>>} */
  const { data, error, refresh } = usePoll(`${topologyPath(name, 'rejected')}?last=100`, { every: 10000, exact: true });
  const task = useTask();
  const resend = () => task.run(async () => {
    const { total, done, rejected_again: again, refused = {}, unfinished, warnings = [] } = await post(topologyPath(name, 'rejected', 'resend'));
    refresh();
    const left = Object.entries(refused).map(([why, n]) => `${n} cannot be sent: ${why}.`);
    return [`Resent ${count(done + again)} of ${count(total)}: ${count(done)} went through, and ${count(again)} rejected again.`, ...left, unfinished, ...warnings].join(' ');
  });
  const total = data ? data.tuples.length + (data.earlier ?? 0) : 0;
  const note = total > 0 && html`${count(total)} stored${data?.earlier ? `, of which these are the latest ${data.tuples.length}` : ''}
    ${['admin', 'deploy'].includes(session.role) && html`<button class="primary" disabled=${task.busy} onClick=${resend}>${task.busy ? 'Resending…' : 'Resend all'}</button>`}`;
  return html`
    <${Outcome} of=${error ? { trouble: messageOf(error) } : task} /><${Warnings} of=${data?.warnings} />
    <${Card} title="Rejected tuples" note=${note}>
      ${data?.tuples.toReversed().map((t) => html`
        <article class="fault" key=${t.id}>
          <header><code class="loss">${t.cause}</code><span><a href=${componentLink(name, t.component)}>${t.component}</a>, task ${t.task} · ${clock(t.time)}</span></header>
          <pre>${tuple(t.tuple)}</pre>
        </article>`)}
      ${total === 0 && html`<${Empty}>${data ? 'No tuple is set aside.' : 'Reading…'}<//>`}
    <//>`;
}
