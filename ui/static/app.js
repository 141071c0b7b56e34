// Starts the UI, and chooses the page by the address.
import { follow } from './address.js';
import { keepFocus } from './focus.js';
import { render } from './lib/preact.js';
import { usePoll } from './live.js';
import { ClusterPage } from './pages/cluster.js';
import { ComponentPage } from './pages/component.js';
import { NodePage } from './pages/node.js';
import { TopologyPage } from './pages/topology.js';
import { Frame } from './parts/frame.js';
import { html, useLayoutEffect, useState } from './view.js';

/** Escapes that are not UTF-8 name nothing, and the page then says so. @param {string} part */
function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

function App() {
  const [, setAddress] = useState(location.href);
  useLayoutEffect(() => addEventListener('popstate', () => setAddress(location.href)), []);
  /** @type {ReturnType<typeof usePoll<Session>>} */
  const poll = usePoll('session', { every: 5000 });
  const session = poll.data;
  const [kind, name, tab = '', id] = location.pathname.split('/').slice(1).map(decoded);
  if (!session) return html`<${Frame} trail=${[]} poll=${poll} />`;
  if (!name) return html`<${ClusterPage} session=${session} />`;
  if (kind === 'nodes') return html`<${NodePage} key=${name} id=${name} session=${session} />`;
  if (tab === 'components' && id) return html`<${ComponentPage} key=${location.pathname} name=${name} id=${id} session=${session} />`;
  return html`<${TopologyPage} key=${name} name=${name} tab=${tab} session=${session} />`;
}

/** It needs nothing of the node, and takes the place of all that was on the screen. */
function showSignedOut() {
  document.title = 'Signed out · gale';
  render(html`<main class="signin"><h1>You have signed out</h1><p>To come back, run this and open the link that it prints.</p><pre>gale ui</pre></main>`, document.body);
}

addEventListener('click', follow);
addEventListener('storage', ({ key, newValue }) => key === 'key' && !newValue && showSignedOut());
keepFocus();
render(html`<${App} />`, document.body);
