// As twins.py.
const { isDeepStrictEqual } = require('node:util');
const storm = require('./storm');

const { structuredClone } = globalThis;

/** @typedef {(below: number) => number} Random */

/** @param {number} seed @returns {Random} */
function random(seed) {
  return (below) => Math.floor(((seed = (Math.imul(seed ^ (seed >>> 15), 1664525) + 1013904223) >>> 0) / 2 ** 32) * below);
}

/** @param {Random} r @param {any[]} choices */
const pick = (r, choices) => choices[r(choices.length)];

/** @param {any} value */
const nests = (value) => typeof value === 'object' && value !== null;

/** @param {Random} r @returns {any} */
function fresh(r, depth = 0) {
  const [length, kind] = [pick(r, [0, 3, 300, 900]), r(depth ? 8 : 2)];
  if (kind > 1 || depth > 1) return pick(r, [null, r(99), 'x'.repeat(r(40)), [1], { n: 1 }]);
  const items = Array.from({ length }, (_, i) => fresh(r, depth + 1 + Number(i > 1)));
  return kind ? items : Object.fromEntries(items.map((item, i) => [`k${i}`, item]));
}

/** @param {Random} r @param {any} state */
function act(r, state) {
  let at = state;
  while (r(4) > 0) {
    const inner = at[Array.isArray(at) ? r(3) : `k${r(3)}`];
    if (nests(inner)) at = inner;
  }
  const [name, value] = [`k${r(pick(r, [3, 1000]))}`, fresh(r, 1)];
  if (at === state && r(10) > 0) return at[name];
  if (r(30) === 0) return pick(r, [structuredClone, (/** @type {any} */ v) => JSON.parse(JSON.stringify(v))])(at);
  if (Array.isArray(at)) {
    const index = r(at.length);
    const usual = [() => at.push(value), () => at.push(1, 2), () => at[index], () => (at[index] = value), () => at.length];
    const atEnds = [() => at.pop(), () => at.shift(), () => at.slice(-3), () => at.splice(0, 2), () => at.splice(-2), () => at.at(-1)];
    const rare = [() => at.splice(index, 0, 7), () => at.reverse(), () => at.includes(7), () => (at.length = index)];
    return pick(r, r(8) ? [...usual, ...atEnds] : rare)();
  }
  const usual = [() => at[name], () => (at[name] = value), () => name in at, () => delete at[name], () => Object.hasOwn(at, name)];
  const move = () => ([at.k1, state.k2] = [0, at.k1 ?? 0]);
  return pick(r, r(8) ? usual : [() => Object.keys(at).join(), () => ([at.k0, at.k1] = [at.k1 ?? 0, at.k0 ?? 0]), move])();
}

/** @param {number} seed @param {any} state */
function run(seed, state) {
  const r = random(seed * 7919);
  for (const name of ['k0', 'k1', 'k2']) if (!nests(state[name]) || r(60) === 0) state[name] = fresh(r);
  for (let i = 3; seed % 97 === 0 && i < 600; i++) state[`k${i}`] = 'x'.repeat(60);
  return [0, 1, 2, 3].map(() => {
    const result = act(r, state);
    return nests(result) && r(10) ? (result.length ?? result.k5 === undefined) : structuredClone(result);
  });
}

/** @type {any} */
let twin;
const failed = new Set();

class Twins extends storm.BasicBolt {
  /** @param {any} tup @param {(error?: unknown) => void} done */
  process(tup, done) {
    const seed = Number(tup.values[0]);
    const input = tup[Object.getOwnPropertySymbols(tup)[0]];
    if (seed % 40 >= 20) Object.assign(input, { undo: input.undo ?? 'failure', checked: true }); // as after a failure
    twin ??= structuredClone(tup.state);
    if (input.undo === 'always' || (seed % 11 === 0 && !failed.has(seed))) {
      failed.add(seed);
      run(seed + 1, tup.state);
      throw new Error('this is to be undone');
    }
    const same = isDeepStrictEqual(run(seed, tup.state), run(seed, twin));
    this.emit({ tuple: [same && (seed % 100 < 99 || JSON.stringify(tup.state) === JSON.stringify(twin))], anchorTupleId: tup.id });
    done();
  }
}

new Twins().run();
