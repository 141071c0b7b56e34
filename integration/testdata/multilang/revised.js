// Says what each input does to earlier rows.
'use strict';

const storm = require('./storm');

class Revised extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {() => void} done */
  process(tup, done) {
    this.emit({ tuple: [`${tup.revision} ${tup.revoked} ${tup.previous?.[3] ?? 'none'} ${tup.values[3]}`], anchorTupleId: tup.id });
    done();
  }
}

new Revised().run();
