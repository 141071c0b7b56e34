// Keeps each shop's ids, and emits them at the end of input, by a timer that only the shop's first tuple sets.
'use strict';

const storm = require('./storm');

const END = 7e12;

class Keep extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {() => void} done */
  process(tup, done) {
    if (!tup.state.ids) {
      tup.state.ids = [];
      tup.state.first = { raw: Buffer.from([255]), list: [1.5, null, true, 2n ** 60n + 1n], word: tup.values[5] };
      this.setTimer(tup, END);
    }
    tup.state.ids.push(tup.values[0]);
    done();
  }

  /** @param {storm.Tuple} tup @param {number} _at @param {() => void} done */
  timer(tup, _at, done) {
    this.emit({ tuple: [tup.values[0], tup.state.ids, tup.state.first] });
    done();
  }
}

new Keep().run();
