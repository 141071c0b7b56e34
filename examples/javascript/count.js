// A bolt that emits each word's running total.
'use strict';

const storm = require('./storm');

class Count extends storm.BasicBolt {
  /** @type {Map<string, number>} */
  counts = new Map();

  /** @param {storm.Tuple} tup @param {() => void} done */
  process(tup, done) {
    const [word] = tup.values;
    const count = (this.counts.get(word) ?? 0) + 1;
    this.counts.set(word, count);
    this.emit({ tuple: [word, count], anchorTupleId: tup.id });
    done();
  }
}

new Count().run();
