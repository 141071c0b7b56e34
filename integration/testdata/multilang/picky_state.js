// As picky_state.py.
const storm = require('./storm');

const tries = new Map();

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((a, b) => a + b);

class Picky extends storm.BasicBolt {
  /** @param {any} tup @param {(error?: unknown) => void} done */
  process(tup, done) {
    const [, kind, number] = tup.values;
    const { state } = tup;
    state.count = (state.count ?? 0) + 1;
    (state.latest ??= []).push(number);
    state.latest.splice(0, state.latest.length - Number(process.env.KEPT));
    this.emit({ tuple: [number, state.count, sum(state.latest), process.pid], anchorTupleId: tup.id });
    tries.set(number, (tries.get(number) ?? 0) + 1);
    if (kind === 'bad' || (kind === 'flaky' && tries.get(number) < 3)) {
      this.setTimer(tup, 1000);
      return done(new Error(kind));
    }
    if (kind === 'slow') Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
    done();
  }

  /** @param {any} _tup @param {number} _at @param {(error?: unknown) => void} done */
  timer(_tup, _at, done) {
    this.emit({ tuple: [-1, 0, 0, 0] });
    done();
  }
}

new Picky().run();
