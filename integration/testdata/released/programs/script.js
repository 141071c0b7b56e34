// Uses each documented name of the JavaScript adapter. Its argument chooses a component.
'use strict';

const assert = require('node:assert');
const storm = require('./storm');

const END = 7e12;

/** @typedef {(error?: any) => void} Done */

class Source extends storm.Spout {
  /** @type {string[]} */
  words = [];
  /** @type {number[]} */
  due = [];
  /** @type {number[]} */
  acked = [];
  open = 0;
  active = false;

  /** @param {Record<string, any>} conf @param {object} _context @param {Done} done */
  initialize(conf, _context, done) {
    this.words = conf.words;
    this.due = [...this.words.keys()];
    this.open = this.due.length;
    done();
  }

  /** @param {Done} done */
  activate(done) {
    this.active = true;
    done();
  }

  /** @param {Done} done */
  deactivate(done) {
    this.active = false;
    done();
  }

  /** @param {Done} done */
  nextTuple(done) {
    assert.ok(this.active);
    const id = this.due.pop();
    if (id !== undefined) this.emit({ tuple: [this.words[id]], id });
    else if (this.acked.length > 0) this.emit({ tuple: [this.acked.pop()], stream: 'acked' });
    else if (this.open === 0) this.finish();
    done();
  }

  /** @param {number} id @param {Done} done */
  ack(id, done) {
    this.acked.push(id);
    this.open--;
    done();
  }

  /** @param {number} id @param {Done} done */
  fail(id, done) {
    this.due.push(id);
    done();
  }
}

class Judge extends storm.BasicBolt {
  chosen = 0;
  failed = false;

  /** @param {object} _conf @param {Record<string, any>} context @param {Done} done */
  initialize(_conf, context, done) {
    this.chosen = Number(Object.entries(context['task->component']).find(([, name]) => name === 'chosen')?.[0]);
    done();
  }

  /** @param {storm.Tuple} tup @param {Done} done */
  process(tup, done) {
    const word = tup.values[0];
    if (word === 'never') {
      this.reject(tup, 'not this');
      done();
    } else if (word === 'once' && !this.failed) {
      this.failed = true;
      this.log('failing');
      this.reportError('failing');
      done(new Error('failing'));
    } else {
      const values = [2n ** 62n, 1.5, Buffer.from([255]), null, true, { 1: 'é' }, new Date('2026-03-14T00:00:00Z'), tup.component, tup.stream];
      this.emit({ tuple: [word, process.env.MOOD, values], anchorTupleId: tup.id }, (tasks) => {
        assert.ok(tasks.length > 0);
        this.emitDirect({ task: this.chosen, tuple: [word], stream: 'chosen', anchorTupleId: tup.id });
        this.rpcMetrics('judged', 1);
        done();
      });
    }
  }
}

class Ticked extends storm.BasicBolt {
  /** @type {(() => void)[]} */
  held = [];

  /** @param {storm.Tuple} tup @param {Done} done */
  process(tup, done) {
    if (tup.isTickTuple()) {
      for (const release of this.held.splice(0)) release();
      done();
      return;
    }
    assert.deepStrictEqual(tup.values[2].slice(0, 3), [2n ** 62n, 1.5, Buffer.from([255])]);
    this.held.push(() => {
      this.emit({ tuple: [tup.values[0]], anchorTupleId: tup.id });
      done();
    });
  }
}

class Tally extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {Done} done */
  process(tup, done) {
    tup.state.n = (tup.state.n ?? 0) + 1;
    this.setTimer(tup, END);
    this.setTimer(tup, END + 1);
    this.cancelTimer(tup, END + 1);
    done();
  }

  /** @param {storm.Tuple} tup @param {number} at @param {Done} done */
  timer(tup, at, done) {
    this.emit({ tuple: [tup.values[0], tup.state.n, at] });
    done();
  }
}

class Gather extends storm.BasicBolt {
  /** @param {storm.Tuple} tup @param {Done} done */
  process(tup, done) {
    assert.ok(tup.request);
    tup.request.n = (tup.request.n ?? 0) + 1;
    done();
  }

  /** @param {storm.Tuple} tup @param {number} round @param {Done} done */
  complete(tup, round, done) {
    this.emit({ tuple: [[tup.request?.n, round]], anchorTupleId: tup.id });
    done();
  }
}

/** @type {Record<string, new () => {run(): void}>} */
const components = { source: Source, judge: Judge, ticked: Ticked, tally: Tally, gather: Gather };
new components[process.argv[2]]().run();
