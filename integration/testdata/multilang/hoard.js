// As hoard.py.
const storm = require('./storm');

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((a, b) => a + b);

class Hoard extends storm.BasicBolt {
  /** @param {any} tup @param {(error?: unknown) => void} done */
  process(tup, done) {
    const [command, n] = tup.values[0].split(' ');
    const { state } = tup;
    if (command === 'fill') {
      state.log = Array.from({ length: n }, (_, i) => i);
      state.deep = { users: Object.fromEntries(state.log.map((/** @type {number} */ i) => [`user${i}`, { visits: i }])) };
      for (const i of state.log) state[`name${i}`] = i;
    } else if (command === 'sum') {
      const names = Object.keys(state).flatMap((name) => (name.startsWith('name') ? state[name] : []));
      const visits = Object.values(state.deep.users).map((user) => user.visits);
      this.emit({ tuple: [[sum(names), sum(visits), sum(state.log), state.log.length]] });
    } else {
      state[`name${n}`] += 1;
      state.deep.users[`user${n}`].visits += 2;
      state.log.push(Number(n));
      state.log.shift();
      if (command === 'fail') throw new Error('it is a bad line');
    }
    done();
  }
}

new Hoard().run();
