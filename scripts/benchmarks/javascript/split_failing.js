// The word count's split, which throws on a bad line. With an argument, it counts each user's lines in managed state.
'use strict';

const storm = require('storm');

const withState = process.argv.length > 2;

class Split extends storm.BasicBolt {
  process(tup, done) {
    if (withState) tup.state.lines = (tup.state.lines ?? 0) + 1;
    if (tup.values[1] === '!') throw new Error('it is a bad line');
    for (const word of tup.values[1].split(' ')) this.emit({ tuple: [word], anchorTupleId: tup.id });
    done();
  }
}

new Split().run();
