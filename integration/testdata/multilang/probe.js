// Does what probe.py does.
'use strict';

const storm = require('./storm');

/** @typedef {(error?: unknown) => void} Done */

/** @param {unknown} id */
const repr = (id) => JSON.stringify(id).replaceAll('"', "'").replace(':', ': ');

class Source extends storm.Spout {
  due = [0, '0', { n: [7] }];

  /** @param {Record<string, any>} conf @param {object} _context @param {Done} done */
  initialize(conf, _context, done) {
    done(conf.broken && new Error('cannot initialize'));
  }

  /** @param {Done} done */
  activate(done) {
    this.log('activated');
    done();
  }

  /** @param {Done} done */
  deactivate(done) {
    this.log('deactivated', 3);
    done();
  }

  /** @param {Done} done */
  nextTuple(done) {
    const id = this.due.shift();
    if (id === undefined) {
      this.finish();
      done();
    } else {
      this.emit({ tuple: [JSON.stringify(id).replace(':', ': ')], id }, () => done());
    }
  }

  /** @param {unknown} id @param {Done} done */
  ack(id, done) {
    this.log(`acked ${repr(id)}`);
    done();
  }

  /** @param {unknown} id @param {Done} done */
  fail(id, done) {
    this.log(`failed ${repr(id)}`);
    this.emit({ tuple: ['replay'], id });
    done();
  }
}

class Router extends storm.BasicBolt {
  /** @type {[storm.Tuple, Done][]} */
  held = [];
  last = 0;

  /** @param {Record<string, any>} conf @param {Record<string, any>} context @param {Done} done */
  initialize(conf, context, done) {
    const components = context['task->component'];
    this.last = Math.max(...Object.keys(components).map((task) => (components[task] === 'direct' ? Number(task) : 0)));
    this.emit({ tuple: [conf.greeting, conf['topology.name'], context], stream: 'hello' });
    done();
  }

  /** @param {storm.Tuple} tup @param {Done} done */
  process(tup, done) {
    if (!tup.isTickTuple()) {
      this.held.push([tup, done]);
      return;
    }
    this.rpcMetrics('period', tup.values[0]);
    for (const [{ id, values, component }, finish] of this.held.splice(0)) {
      if (values[0] === '0') {
        finish('zero is unwelcome');
        continue;
      }
      this.emit({ tuple: [values[0], component], anchorTupleId: [id, tup.id] }, (tasks) => {
        this.emitDirect({ tuple: [values[0], tasks], stream: 'chosen', task: this.last, anchorTupleId: id });
        finish();
      });
    }
    done();
  }
}

(process.argv[2] === 'spout' ? new Source() : new Router()).run();
