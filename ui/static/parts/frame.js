// What surrounds every page: the trail, the session, and the sign of whether the figures are live.
import { link } from '../address.js';
import { messageOf, Refusal, signOut } from '../api.js';
import { clock, span } from '../format.js';
import { html, useEffect, useLayoutEffect, useState } from '../view.js';
import { Notice } from './basics.js';
import { Operations } from './confirm.js';

const staleAfter = 6000;
const root = document.documentElement;
root.dataset.theme = localStorage.getItem('theme') ?? '';

function switchTheme() {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  const next = (root.dataset.theme || system) === 'dark' ? 'light' : 'dark';
  root.dataset.theme = next === system ? '' : next;
  localStorage.setItem('theme', root.dataset.theme);
}

/** @param {{trail: [string, string?][], poll: {error?: unknown, at?: number}, session?: Session, children: Children}} props */
export function Frame({ trail, poll: { error, at }, session, children }) {
  const title = [...trail.map(([name]) => name).reverse(), 'gale'].join(' · ');
  useLayoutEffect(() => void (document.title = title), [title]);
  const [now, setNow] = useState(Date.now());
  useEffect(() => {
    const timer = window.setInterval(() => setNow(Date.now()), 1000);
    return () => clearInterval(timer);
  }, []);
  const stale = at !== undefined && (Boolean(error) || now - at > staleAfter);
  const [tone, state] = error && !(error instanceof Refusal) ? ['bad', 'Unreachable'] : stale ? ['warn', 'Stale'] : at || error ? ['good', 'Live'] : ['calm', 'Loading'];
  return html`
    <header class="bar">
      <nav aria-label="Trail">
        <a class="brand" href=${link('')}><img src="/signin/icon.svg" alt="" width="24" height="24" />gale</a>
        ${trail.map(([name, address]) => (address ? html`<a href=${address}>${name}</a>` : html`<span>${name}</span>`))}
      </nav>
      <span id="link" role="status" class="dot ${tone}">${state}</span>
      ${session && session.role !== 'admin' && html`<span class="pill calm">${{ deploy: 'topologies only', read: 'read only', metrics: 'figures only' }[session.role]}</span>`}
      <button class="plain" onClick=${switchTheme}>Theme</button>
      <button class="plain" onClick=${signOut}>Sign out</button>
    </header>
    ${stale && html`<p class="outage" role="alert">
      <b>${error ? messageOf(error) : 'The node is slow to answer.'}</b> These figures are from ${clock(at)}, ${span(now - at)} ago. Still trying.
    </p>`}
    <main class=${stale ? 'stale' : ''}>
      ${!at && Boolean(error) && html`<${Notice} tone="bad">${messageOf(error)} <a href=${link('')}>See all topologies</a><//>`}
      ${children}
    </main>
    <${Operations} />`;
}
