// The address holds the page, the window and the sys switch, so that any view can be shared.
import { topologyPath } from './api.js';

/** @type {Record<string, string>} */
export const windows = { '10m': '10 min', '3h': '3 h', '1d': '1 day', all: 'All time' };
/** Each window's length, in milliseconds. @type {Record<string, number>} */
export const spans = { '10m': 6e5, '3h': 1.08e7, '1d': 8.64e7, all: Infinity };

/** @param {string} name */
export const parameter = (name) => new URLSearchParams(location.search).get(name) ?? '';
export const chosenWindow = () => (Object.hasOwn(windows, parameter('window')) ? parameter('window') : '10m');
export const showsSystem = () => parameter('sys') === 'true';
export const viewQuery = () => `window=${chosenWindow()}&sys=${showsSystem()}`;

/** A link that keeps the window and the switch. @param {string} path @param {Record<string, string>} [more] */
export function link(path, more) {
  const query = new URLSearchParams(Object.entries({ window: parameter('window'), sys: parameter('sys'), ...more }).filter(([, value]) => value));
  return `/${path}${query.size ? '?' : ''}${query}`;
}

/** @param {string} topology @param {string} id */
export const componentLink = (topology, id) => link(topologyPath(topology, 'components', id));
/** @param {string} id */
export const nodeLink = (id) => link(`nodes/${encodeURIComponent(id)}`);

/** @param {string} address */
export function go(address) {
  const from = location.pathname;
  history.pushState(null, '', address);
  if (location.pathname !== from) scrollTo(0, 0);
  dispatchEvent(new PopStateEvent('popstate'));
}

/** @param {string} name @param {string} value */
export const setParameter = (name, value) => go(link(location.pathname.slice(1), { [name]: value }));

/** Puts a page's own parameters in place of those that it has. @param {Record<string, string>} all */
export const setParameters = (all) => go(link(location.pathname.slice(1), all));

/** Follows a plain click on a link without loading the page anew. @param {MouseEvent} event */
export function follow(event) {
  const address = /** @type {Element} */ (event.target).closest('a')?.getAttribute('href');
  if (!address?.startsWith('/') || event.ctrlKey || event.metaKey || event.shiftKey || event.altKey) return;
  event.preventDefault();
  go(address);
}
