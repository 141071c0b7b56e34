// The columns in which topologies, components and tasks show their figures.
import { windows } from '../address.js';
import { duration, percent } from '../format.js';
import { Card, gauge, losses } from './basics.js';
import { numbers, table } from './table.js';
import { html } from '../view.js';

/** @typedef {import('./table.js').Column<Measured>} Column */

/** @type {Column[]} */
const outcomes = [numbers('Acked', (m) => m.acked), numbers('Failed', (m) => m.failed, losses), numbers('Rejected', (m) => m.rejected, losses)];
/** @type {Column[]} */
const emits = [numbers('Emitted', (m) => m.emitted), numbers('Transferred', (m) => m.transferred)];
/** @type {Column} */
const heldBack = numbers('Held back', (m) => m.held_back, percent);

/** @type {Column[]} */
export const spoutColumns = [
  ...emits, ...outcomes,
  numbers('Complete p50', (m) => m.complete?.p50_ns ?? 0, duration), numbers('Complete p99', (m) => m.complete?.p99_ns ?? 0, duration), heldBack,
];

/** @type {Column[]} */
export const boltColumns = [
  numbers('Executed', (m) => m.executed), ...emits, ...outcomes,
  numbers('Execute p50', (m) => m.execute?.p50_ns ?? 0, duration), numbers('Process p99', (m) => m.process?.p99_ns ?? 0, duration),
  heldBack, numbers('Capacity', (m) => m.capacity, gauge),
];

/** @param {{of: Record<string, Measured>, columns: Column[]}} props */
export function Windows({ of, columns }) {
  const rows = Object.entries(windows).map(([key, name]) => ({ ...of[key], name }));
  return html`<${Card} title="Totals">${table(rows, [['Window', (row) => row.name], ...columns, numbers('Restarts', (m) => m.restarts, losses)])}<//>`;
}
