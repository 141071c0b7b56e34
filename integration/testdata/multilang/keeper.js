// As keeper.py.
const { format } = require('node:util');
const storm = require('./storm');

/** @type {Record<string, unknown>} */
const UNSTORABLE = { key: { '\ud83d': 1 }, half: '\ud83d', set: new Set([1]), long: 1n << 64n };

/** @type {any} */
let kept;

class Keeper extends storm.BasicBolt {
  /** @param {any} tup @param {(error?: unknown) => void} done */
  process(tup, done) {
    const { state } = tup;
    let [command] = tup.values;
    if (command === 'fill') {
      state.small = { z: 0, a: 0 };
      state.large = Object.fromEntries(Array.from({ length: 3000 }, (_, i) => [`k${2999 - i}`, 2999 - i]));
      state.count = 0;
      return done();
    }
    const { large } = state;
    state.count++;
    if (command in UNSTORABLE) {
      large.k7 = UNSTORABLE[command];
    } else if (command === 'rotate') {
      for (const each of [large, state.small]) {
        const [[oldest, value]] = Object.entries(each);
        delete each[oldest];
        each[oldest] = value;
      }
    } else if (command === 'keep') {
      kept = large;
    } else if (command === 'drop') {
      state.large = {};
    } else if (command === 'kept') {
      command = `${Object.keys(kept).length} ${kept.k7}`;
    } else {
      const printed = format(large).match(/k\d+/g) ?? [];
      command = [...Object.keys(state), ...Object.keys(state.small), printed[0], printed.at(-1), large.k7, state.count].join(' ');
    }
    this.emit({ tuple: [command], anchorTupleId: tup.id });
    done();
  }
}

new Keeper().run();
