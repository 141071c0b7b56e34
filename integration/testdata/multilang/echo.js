// Passes on a name and a value, and adds the value's type to a trail. It inherits in the old way, as Storm's scripts do.
'use strict';

const storm = require('./storm');

/** @this {InstanceType<typeof storm.BasicBolt>} */
function Echo() {
  /** @type {Function} */ (storm.BasicBolt).call(this);
}
Echo.prototype = Object.create(storm.BasicBolt.prototype);

/** @this {InstanceType<typeof storm.BasicBolt>} @param {storm.Tuple} tup @param {() => void} done */
Echo.prototype.process = function (tup, done) {
  const [name, value, trail] = tup.values;
  const type = Buffer.isBuffer(value) ? 'Buffer' : typeof value;
  console.log('a stray line from Node');
  setTimeout(() => this.emit({ tuple: [name, value, `${trail} ${type}`], anchorTupleId: tup.id }, () => done()), 1);
};

Reflect.construct(Echo, []).run();
