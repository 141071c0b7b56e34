// Trades the code in the address for a session. The node answers with this page too wherever a session is lacking.

/** @param {string} code */
async function signIn(code) {
  history.replaceState(null, '', location.pathname);
  const response = await fetch('/signin', { method: 'POST', body: JSON.stringify({ code }) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  localStorage.setItem('key', answer.key);
  location.replace('/');
}

/**
 * A link from another site comes without the cookie, so a session may be there after all.
 * @param {string} key
 */
async function resume(key) {
  const response = await fetch('/api/v1/session', { headers: { 'Gale-Session-Key': key } });
  if (response.status === 401) localStorage.removeItem('key');
  if (response.ok) location.replace(/^\/(topologies|nodes)\//.test(location.pathname) ? location.pathname + location.search : '/');
}

async function enter() {
  const key = localStorage.getItem('key');
  try {
    if (location.pathname === '/signin' && location.hash) await signIn(location.hash.slice(1));
    else if (key) await resume(key);
  } catch (error) {
    document.querySelector('[role=alert]')?.replaceChildren(/** @type {Error} */ (error).message);
  }
}

addEventListener('hashchange', enter);
enter();
