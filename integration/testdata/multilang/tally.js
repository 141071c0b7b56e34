// Counts lines in managed state, and emits each total at the end of input. Dies once, in the midst of a transaction.
'use strict';

const assert = require('node:assert');
const fs = require('node:fs');
const storm = require('./storm');

const END = 4e12;
const LAST = { raw: Buffer.from([255]), list: [1.5, null] };

class Tally extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {() => void} done */
  process(tup, done) {
    setImmediate(() => {
      tup.state.count = (tup.state.count ?? 0) + 1;
      tup.state.last = LAST;
      if (tup.values[0] === 'unstorable') tup.state.seen = new Date();
      if (tup.state.count === 700 && !fs.existsSync('died')) {
        fs.writeFileSync('died', '');
        process.exit(1);
      }
      this.setTimer(tup, END);
      this.setTimer(tup, END + 1);
      this.cancelTimer(tup, END + 1);
      done();
    });
  }

  /** @param {storm.Tuple} tup @param {number} at @param {() => void} done */
  timer(tup, at, done) {
    setImmediate(() => {
      assert.deepStrictEqual([at, tup.state.last], [END, LAST]);
      delete tup.state.last;
      this.emit({ tuple: [tup.values[0], tup.state.count] });
      done();
    });
  }
}

new Tally().run();
