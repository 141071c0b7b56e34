// Commands that take a while, such as a rebalance. They are kept apart from any dialog or page, so that leaving one loses no outcome.
import { Refusal } from './api.js';
import { useEffect, useState } from './view.js';

/** @typedef {{id: number, topology: string, title: string, ended?: number, said?: string, trouble?: string}} Operation */

/** @type {Operation[]} */
let all = [];
let lastId = 0;

/** @param {Operation[]} next */
function publish(next) {
  all = next;
  dispatchEvent(new Event('operations'));
}

/** Starts one, whose outcome takes the place of its topology's earlier ones. @param {string} topology @param {string} title @param {() => Promise<string>} act */
export function operate(topology, title, act) {
  const id = ++lastId;
  publish([...all.filter((o) => o.topology !== topology || !o.ended), { id, topology, title }]);
  act()
    .then((said) => ({ said }), (error) => ({ trouble: error instanceof Refusal ? error.message : 'The node did not answer, so how it ended is not known.' }))
    .then((outcome) => publish(all.map((o) => (o.id === id ? { ...o, ...outcome, ended: Date.now() } : o))));
  return id;
}

/** @param {number} id */
export const dismiss = (id) => publish(all.filter((o) => o.id !== id));

export function useOperations() {
  const [, show] = useState(all);
  useEffect(() => {
    const changed = () => show(all);
    changed();
    addEventListener('operations', changed);
    return () => removeEventListener('operations', changed);
  }, []);
  return all;
}
