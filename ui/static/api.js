// Requests to the node's HTTP API.

/** An answer that is not a success. Any other error means that there was no answer. */
export class Refusal extends Error {
  /** @param {string} message @param {number} status */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} path @param {RequestInit} [options] */
export async function request(path, options) {
  const response = await fetch(`/api/v1/${path}`, { ...options, cache: 'no-store', headers: { 'Gale-Session-Key': localStorage.getItem('key') ?? '' } });
  if (response.status === 401) location.replace(`/signin?${new URLSearchParams({ to: location.pathname + location.search })}`);
  dispatchEvent(new Event('answered'));
  if (!response.ok) throw new Refusal((await response.json()).error, response.status);
  return response;
}

/** Reads JSON that holds users' data, whose integers may be too large for a number. @param {string} text */
export function parseExactly(text) {
  return JSON.parse(text, (_, value, /** @type {{source: string} | undefined} */ context = undefined) =>
    context && Number.isInteger(value) && !Number.isSafeInteger(value) ? JSON.rawJSON(context.source) : value);
}

/** @param {string} path @param {object} [body] */
export async function post(path, body = {}) {
  return (await request(path, { method: 'POST', body: JSON.stringify(body) })).json();
}

/** Yields the lines of a streamed answer, as many at a time as have come. @param {string} path @param {AbortSignal} signal */
export async function* lines(path, signal) {
  const body = /** @type {NonNullable<Response['body']>} */ ((await request(path, { signal })).body);
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  yield [];
  for (let rest = '', read = await reader.read(); !read.done; read = await reader.read()) {
    const whole = (rest + read.value).split('\n');
    rest = whole.pop() ?? '';
    yield whole.map(parseExactly);
  }
}

/** The session is of no use without its key, so it ends here even if the node is down. */
export function signOut() {
  localStorage.removeItem('key');
  dispatchEvent(new StorageEvent('storage', { key: 'key' })); // as the other tabs are told
  fetch('/signin', { method: 'DELETE', keepalive: true }).then(() => location.assign('/signin'), () => undefined);
}

/** The path of something of a topology's, in the API and among pages alike. @param {string[]} parts */
export const topologyPath = (...parts) => ['topologies', ...parts].map(encodeURIComponent).join('/');

/** @param {unknown} error */
export const messageOf = (error) => (error instanceof Refusal ? error.message : 'The node does not answer.');
