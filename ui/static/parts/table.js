// A table that sorts, keeps its first column in view, and draws only its first rows until asked for more.
import { count } from '../format.js';
import { html, useState } from '../view.js';
import { Empty } from './basics.js';

const pageSize = 50;

/**
 * @template Row
 * @typedef {[title: string, cell: (row: Row) => Children, rank?: (row: Row) => number]} Column
 */

/** @template Row @param {{rows: Row[], columns: Column<Row>[], empty: string, keyOf?: (row: Row) => string | number}} props */
function Table({ rows, columns, empty, keyOf }) {
  const [sortedBy, sortBy] = useState('');
  const [limit, setLimit] = useState(pageSize);
  if (rows.length === 0) return html`<${Empty}>${empty}<//>`;
  const rank = columns.find(([title]) => title === sortedBy)?.[2];
  const shown = (rank ? rows.toSorted((a, b) => rank(b) - rank(a)) : rows).slice(0, limit);
  return html`
    <div class="scroll"><table>
      <thead><tr>${columns.map(([title, , sorts]) => html`
        <th scope="col" aria-sort=${title === sortedBy ? 'descending' : undefined}>
          ${sorts && rows.length > 1 ? html`<button onClick=${() => sortBy(title === sortedBy ? '' : title)}>${title}</button>` : title}
        </th>`)}</tr></thead>
      <tbody>${shown.map((row) => html`<tr key=${keyOf?.(row)}>${columns.map(([, cell], i) => html`<td>${i ? cell(row) : html`<span class="name">${cell(row)}</span>`}</td>`)}</tr>`)}</tbody>
    </table></div>
    ${rows.length > limit && html`<p class="more">${count(limit)} of ${count(rows.length)} <button onClick=${() => setLimit(limit * 4)}>Show more</button></p>`}`;
}

/**
 * Rows with buttons need keys, so that the focus stays with its row when others come and go.
 * @template Row @param {Row[]} rows @param {Column<Row>[]} columns @param {string} [empty] @param {(row: Row) => string | number} [keyOf]
 */
export const table = (rows, columns, empty = 'None.', keyOf = undefined) => html`<${Table} rows=${rows} columns=${columns} empty=${empty} keyOf=${keyOf} />`;

/** A column of numbers. @template Row @param {string} title @param {(row: Row) => number} value @param {(n: number) => Children} [show] @returns {Column<Row>} */
export const numbers = (title, value, show = count) => [title, (row) => show(value(row)), value];
