// Sampled tuples, each followed through its whole tree.
import { clock, duration } from '../format.js';
import { Card, Empty, Notice, pill, tuple } from '../parts/basics.js';
import { CopyButton, useSteady } from '../parts/reading.js';
import { useWatch } from '../parts/watch.js';
import { html, useState } from '../view.js';

const [keptTrees, shownHops] = [30, 200];
/** A task that is stuck is told of once a second, so one that is not for this long has moved on. */
const stuckLife = 3000;

/** @typedef {{trees: Tree[], stuck: (Stuck & {told: number})[]}} Seen */

/** @param {Tree} tree */
const keyOf = (tree) => JSON.stringify(tree.id);

/** @param {Seen} seen @param {Observation} line @returns {Seen} */
function fold({ trees, stuck }, { tree, stuck: task }) {
  return {
    trees: tree ? [tree, ...trees.filter((t) => keyOf(t) !== keyOf(tree))].slice(0, keptTrees) : trees,
    stuck: task ? [...stuck.filter((s) => s.task !== task.task), { ...task, told: Date.now() }].sort((a, b) => a.task - b.task) : stuck,
  };
}

/** @param {Tree} tree @param {Hop} hop */
function hopRow(tree, hop) {
  /** It leaves room for the mark of the last hop. @param {number} ns */
  const share = (ns) => `${99 * Math.min(1, Math.max(0, ns / (tree.took_ns || 1)))}%`;
  const took = Math.max(hop.settled_ns, hop.execute_ns);
  return html`
    <div class="hop" title=${JSON.stringify(hop.tuple)}>
      <span style=${{ paddingLeft: `${Math.min(hop.depth - 1, 8) * 12}px` }}><b>${hop.component}</b> task ${hop.task}, worker ${hop.worker}</span>
      <span class="lane"><i style=${{ marginLeft: share(hop.at_ns - hop.waited_ns), width: share(hop.waited_ns) }} /><i style=${{ width: share(took) }} /></span>
      <span>waited ${duration(Math.max(0, hop.waited_ns))}, took ${duration(took)}</span>${pill(hop.outcome)}
      ${hop.cause && html`<code class="loss">${hop.cause}</code>`}
    </div>`;
}

/** @param {{tree: Tree}} props */
function TreeView({ tree }) {
  const hops = tree.hops ?? [];
  const [open, setOpen] = useState(hops.length <= 12);
  return html`
    <details class="tree" open=${open} onToggle=${(/** @type {{target: HTMLDetailsElement}} */ event) => setOpen(event.target.open)}>
      <summary>${pill(tree.outcome)} <b>${duration(tree.took_ns)}</b> <span class="soft">${clock(tree.root.time)} from ${tree.root.component}</span> ${tuple(tree.root.tuple)}</summary>
      ${open && html`<p class="buttons"><${CopyButton} value=${tree.root.tuple} label="Copy tuple" /><${CopyButton} value=${tree} label="Copy tree" /></p>`}
      ${open && hops.slice(0, shownHops).map((hop) => hopRow(tree, hop))}
      ${hops.length > shownHops && html`<p class="soft">And ${hops.length - shownHops} more hops.</p>`}
    </details>`;
}

/** @param {TabProps} props */
export function Trace({ figures: { name, components } }) {
  const { form, note, open, seen } = useWatch('trace', name, components.filter((c) => c.kind === 'spout'), { trees: [], stuck: [] }, fold);
  const { shown: trees, held, handlers } = useSteady(seen.trees);
  return html`${form}
    ${seen.stuck.filter((s) => Date.now() - s.told < stuckLife).slice(0, 10).map((s) =>
      html`<${Notice}>Task ${s.task} of <b>${s.component}</b> has ${s.state === 'held' ? 'held' : 'been processing'} an input for ${duration(s.for_ns)}. ${tuple(s.tuple)}<//>`)}
    <${Card} title="Trees" note=${html`${open && held && 'Held while you read'} ${note}`}>
      <div ...${handlers}>${trees.map((tree) => html`<${TreeView} key=${keyOf(tree)} tree=${tree} />`)}</div>
      ${trees.length === 0 && html`<${Empty}>${open ? 'Waiting for a tuple…' : 'A trace follows tuples from a spout through every bolt, with the time at each hop.'}<//>`}
    <//>`;
}
