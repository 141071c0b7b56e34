// A spout that emits some lines, replays those that fail, and then ends.
'use strict';

const storm = require('./storm');

const LINES = ['the wind rose in the night', 'the rain came with the wind', 'by morning the gale had gone'];

class Lines extends storm.Spout {
  /** @type {number[]} */
  due = [];

  /** @param {Record<string, any>} conf @param {object} _context @param {() => void} done */
  initialize(conf, _context, done) {
    this.due = [...Array(conf.rounds * LINES.length).keys()];
    done();
  }

  /** @param {() => void} done */
  nextTuple(done) {
    const id = this.due.shift();
    if (id === undefined) this.finish();
    else this.emit({ tuple: [LINES[id % LINES.length]], id });
    done();
  }

  /** @param {number} id @param {() => void} done */
  fail(id, done) {
    this.due.push(id);
    done();
  }
}

new Lines().run();
