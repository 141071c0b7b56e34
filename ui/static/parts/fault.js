// Errors, with their tuples and their stacks.
import { clock, since } from '../format.js';
import { html } from '../view.js';
import { Card } from './basics.js';

/** @param {{fault: Fault}} props */
const FaultView = ({ fault }) => html`
  <article class="fault">
    <header><code class="loss">${fault.message}</code><span title=${clock(fault.time)}>task ${fault.task}, worker ${fault.worker} · ${since(fault.time)} ago</span></header>
    ${fault.tuple && html`<pre aria-label="Tuple">${fault.tuple}</pre>`}
    ${fault.stack && html`<details><summary>Stack</summary><pre>${fault.stack}</pre></details>`}
  </article>`;

/** @param {{title: string, faults?: Fault[]}} props */
export const Faults = ({ title, faults = [] }) => faults.length > 0 &&
  html`<${Card} title=${title} note="the latest that differ">${faults.map((fault) => html`<${FaultView} key=${fault.message} fault=${fault} />`)}<//>`;
