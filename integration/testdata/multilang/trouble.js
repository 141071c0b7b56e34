// A bolt that does to each line what the line says, or else passes it on.
'use strict';

const storm = require('./storm');

class Trouble extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {() => void} done */
  process(tup, done) {
    const [line] = tup.values;
    if (line === 'throw') throw new TypeError('no good');
    if (line === 'reject') return this.reject(tup, 'it asked for it');
    /** @type {Record<string, unknown>} */
    const odd = { map: new Map(), huge: 2n ** 64n, half: '\ud83d' };
    this.emit({ tuple: [odd[line] ?? line], anchorTupleId: tup.id });
    done();
  }
}

new Trouble().run();
