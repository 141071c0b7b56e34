// What workers and their children use, beside what their nodes have.
import { bytes, cores } from '../format.js';

/** @param {WorkerFigures[]} workers @param {'cpu' | 'memory_bytes'} figure */
export const used = (workers, figure) => workers.reduce((sum, worker) => sum + worker[figure], 0);

/** @param {WorkerFigures[]} workers @param {string} sum @param {string | 0} capacity */
function usage(workers, sum, capacity) {
  const silent = workers.filter((worker) => !worker.reporting).length;
  return `${!silent ? sum : silent < workers.length ? `at least ${sum}` : 'unknown'}${capacity ? ` of ${capacity}` : ''}`;
}

/** @param {Member[]} nodes @param {'cpu' | 'memory'} figure */
const capacityOf = (nodes, figure) => nodes.reduce((sum, node) => sum + (node.capacity?.[figure] ?? 0), 0);

/** @param {WorkerFigures[]} workers @param {Member[]} nodes */
export function cpuOf(workers, nodes) {
  const [sum, capacity] = [used(workers, 'cpu'), capacityOf(nodes, 'cpu') / 100];
  return usage(workers, capacity ? sum.toFixed(2) : cores(sum), capacity && cores(capacity));
}

/** @param {WorkerFigures[]} workers @param {Member[]} nodes */
export function memoryOf(workers, nodes) {
  const capacity = capacityOf(nodes, 'memory') * 2 ** 20;
  return usage(workers, bytes(used(workers, 'memory_bytes')), capacity && bytes(capacity));
}
