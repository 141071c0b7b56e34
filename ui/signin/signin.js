// Trades the code in the address for a session. The node answers with this page too wherever a session is lacking.

/** How long an address waits for its visitor to sign in, in milliseconds. */
const wantedFor = 3.6e6;

/** Only a page of this node counts. */
function wantedHere() {
  const address = location.pathname === '/signin' ? new URLSearchParams(location.search).get('to') ?? '' : location.pathname + location.search;
  return /^\/(topologies\/|nodes\/|\?)/.test(address) ? address : '/';
}

/** A link is often opened in another tab, so the address is kept where that finds it. */
function takeWanted() {
  const { address, time } = JSON.parse(localStorage.getItem('wanted') ?? '{}');
  localStorage.removeItem('wanted');
  return Date.now() - time < wantedFor ? address : '/';
}

/** @param {string} code */
async function signIn(code) {
  history.replaceState(null, '', location.pathname);
  const response = await fetch('/signin', { method: 'POST', body: JSON.stringify({ code }) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  localStorage.setItem('key', answer.key);
  location.replace(takeWanted());
}

/**
 * A link from another site comes without the cookie, so a session may be there after all.
 * @param {string} key
 */
async function resume(key) {
  const response = await fetch('/api/v1/session', { headers: { 'Gale-Session-Key': key } });
  if (response.ok) {
    localStorage.removeItem('wanted');
    location.replace(wantedHere());
  } else if (response.status === 401 && localStorage.getItem('key') === key) {
    localStorage.removeItem('key');
    throw new Error('Your session has ended.');
  }
}

async function enter() {
  const key = localStorage.getItem('key');
  try {
    if (location.pathname === '/signin' && location.hash) return await signIn(location.hash.slice(1));
    localStorage.setItem('wanted', JSON.stringify({ address: wantedHere(), time: Date.now() }));
    if (key) await resume(key);
  } catch (error) {
    document.querySelector('[role=alert]')?.replaceChildren(/** @type {Error} */ (error).message);
  }
}

addEventListener('hashchange', enter);
addEventListener('storage', ({ key, newValue }) => key === 'key' && newValue && enter());
enter();
