// Small pieces that many pages use.
import { chosenWindow, setParameter, showsSystem, windows } from '../address.js';
import { count, percent } from '../format.js';
import { html } from '../view.js';

/** @param {{title: string, note?: Children, children: Children}} props */
export const Card = ({ title, note, children }) =>
  html`<section class="card" aria-label=${title}><header><h2>${title}</h2><span>${note}</span></header>${children}</section>`;

/** @param {{tone?: Tone, children: Children}} props */
export const Notice = ({ tone = 'warn', children }) => html`<p class="notice ${tone}" role=${tone === 'bad' ? 'alert' : 'status'}>${children}</p>`;

/** @param {{of: (string | undefined)[] | undefined}} props */
export const Warnings = ({ of }) => [...new Set(of)].filter(Boolean).map((text) => html`<${Notice}>${text}<//>`);

/** @param {{of: {said?: string, trouble?: string}}} props */
export const Outcome = ({ of }) => (of.trouble ? html`<${Notice} tone="bad">${of.trouble}<//>` : of.said && html`<${Notice} tone="calm">${of.said}<//>`);

/** @param {{children: Children}} props */
export const Empty = ({ children }) => html`<p class="empty">${children}</p>`;

/** @param {{of: [label: string, value: Children][]}} props */
export const Stats = ({ of }) => html`<dl class="stats">${of.map(([label, value]) => html`<div><dt>${label}</dt><dd>${value}</dd></div>`)}</dl>`;

/** @type {Record<string, Tone>} */
const tones = {
  active: 'good', alive: 'good', running: 'good', acked: 'good', inactive: 'calm', drained: 'calm', replaced: 'calm', killed: 'calm',
  dead: 'bad', failed: 'bad', rejected: 'bad', failing: 'bad', 'cannot-open': 'bad', silent: 'bad',
};

/** @param {string} state */
export const pill = (state) => html`<span class="pill ${tones[state] ?? 'warn'}">${state}</span>`;

/** A count that should be 0. @param {number} n */
export const losses = (n) => html`<span class=${n ? 'loss' : 'soft'}>${count(n)}</span>`;

/** @param {number} share */
export const gauge = (share) =>
  html`<span class="gauge ${share >= 0.8 ? 'warn' : ''}"><i><i style=${{ width: percent(share) }} /></i><span>${percent(share)}</span></span>`;

/** @param {unknown} value */
export function tuple(value) {
  if (typeof value !== 'object' || !value) return html`<code>${JSON.stringify(value)}</code>`;
  return html`<code>${Object.entries(value).map(([field, item]) => html`<span class="soft">${field}=</span>${JSON.stringify(item)}${'  '}`)}</code>`;
}

export const ViewSwitches = () => html`
  <div class="switches">
    <label title="Show gale's own components and streams">
      <input type="checkbox" name="sys" checked=${showsSystem()} onChange=${() => setParameter('sys', showsSystem() ? '' : 'true')} /> System
    </label>
    <div class="segments" role="group" aria-label="Window">
      ${Object.entries(windows).map(([key, name]) =>
        html`<button aria-pressed=${key === chosenWindow()} onClick=${() => setParameter('window', key)}>${name}</button>`)}
    </div>
  </div>`;

/** Makes a handler of a form's submit. @param {(field: (name: string) => string) => void} use */
export const submitted = (use) => (/** @type {SubmitEvent} */ event) => {
  event.preventDefault();
  const data = new FormData(/** @type {HTMLFormElement} */ (event.target));
  use((name) => String(data.get(name) ?? ''));
};
