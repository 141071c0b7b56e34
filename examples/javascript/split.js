// A bolt that emits each word of a line.
'use strict';

const storm = require('./storm');

class Split extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {() => void} done */
  process(tup, done) {
    for (const word of tup.values[0].match(/\S+/g) ?? []) {
      this.emit({ tuple: [word], anchorTupleId: tup.id });
    }
    done();
  }
}

new Split().run();
