// Spouts and bolts for gale, with the API of Storm's module of this name.
// Output gathers until the event loop turns, so that one write carries many messages.
'use strict';

const fs = require('node:fs');
const path = require('node:path');

/**
 * @typedef {(error?: unknown) => void} Done
 * @typedef {(tasks: number[]) => void} OnTaskIds
 * @typedef {{tuple: unknown[], stream?: string, task?: number, id?: unknown, anchorTupleId?: string | string[]}} Emit
 * @typedef {{loan: Loan, undo?: string, used: boolean, settled: boolean}} Borrower
 */

const END = '\nend\n';
const MAX_GATHERED = 1 << 15;
const FLUSH_MILLISECONDS = 5;
// An input with state that has been read, and has then waited this long, goes back so that it cannot hold up a commit.
const PATIENCE_MILLISECONDS = 1000;
// State of more values is copied before each input only once one has failed.
const MOST_COPIED = 256;

// JSON.parse knows no NaN, and rounds long integers. Text that may hold either has them wrapped first.
const INEXACT = /\d{16}|NaN|\{"\$/;
// A string is matched lazily, since a repeated group would take stack for each escape.
const TOKEN = /"[^]*?(?<!\\)(?:\\\\)*"|NaN|-?\d[\d.eE+-]*/g;
const WRAPPER = '\u0000number';

/** An exact number. It goes back as it came; arithmetic makes a `number` of it, and `String` gives every digit. */
class Decimal {
  /** @param {string | number | bigint} digits */
  constructor(digits) {
    this.digits = String(digits);
  }

  toString() {
    return this.digits;
  }

  valueOf() {
    return Number(this.digits);
  }

  toJSON() {
    return this.valueOf();
  }

  /** @param {number} [places] */
  toFixed(places) {
    return this.valueOf().toFixed(places);
  }
}

/** @param {string} text @returns {any} */
function decode(text) {
  if (!INEXACT.test(text)) return JSON.parse(text);
  const wrapped = text.replace(TOKEN, (token) =>
    token === 'NaN' || (/^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)))
      ? JSON.stringify({ [WRAPPER]: token })
      : token,
  );
  return JSON.parse(wrapped, (_, value) => {
    if (value === null || typeof value !== 'object') return value;
    if (WRAPPER in value) return value[WRAPPER] === 'NaN' ? NaN : BigInt(value[WRAPPER]);
    if ('$decimal' in value && Object.keys(value).length === 1) return new Decimal(value.$decimal);
    return '$bytes' in value && Object.keys(value).length === 1 ? Buffer.from(value.$bytes, 'base64') : value;
  });
}

/** @param {any} value @returns {string} */
function encode(value) {
  switch (typeof value) {
    case 'string':
      return JSON.stringify(value);
    case 'number':
      if (Object.is(value, -0)) return '-0.0';
      return Number.isInteger(value) && !Number.isSafeInteger(value) ? value.toExponential() : String(value);
    case 'bigint':
    case 'boolean':
      return String(value);
    case 'undefined':
      return 'null';
    case 'object':
      return value === null ? 'null' : encodeObject(value);
    default:
      return encode({ $unsupported: typeof value });
  }
}

/** @param {any} value @returns {string} */
function encodeObject(value) {
  if (Array.isArray(value)) return `[${Array.from(value, encode).join(',')}]`;
  if (value instanceof Decimal) return encode({ $decimal: value.digits });
  if (value instanceof Uint8Array) return encode({ $bytes: Buffer.from(value).toString('base64') });
  if (typeof value.toJSON === 'function') return encode(value.toJSON());
  if (Symbol.toStringTag in value) return encode({ $unsupported: value[Symbol.toStringTag] });
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return `{${entries.map(([key, item]) => `${JSON.stringify(key)}:${encode(item)}`).join(',')}}`;
}

let gathered = '';
let flushedAt = 0;
let readAt = 0;
let emitted = 0;
let finished = false;
/** @type {OnTaskIds[]} */
const awaitingIds = [];
const nap = new Int32Array(new SharedArrayBuffer(4));

// It blocks, so a worker that is full holds the script back, and nothing is left unwritten at an exit.
function flush() {
  let data = Buffer.from(gathered);
  gathered = '';
  flushedAt = Date.now();
  while (data.length > 0) {
    try {
      data = data.subarray(fs.writeSync(1, data));
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EAGAIN') process.exit(0);
      Atomics.wait(nap, 0, 0, 1);
    }
  }
}

/** @param {string} text */
function write(text) {
  if (gathered === '') setImmediate(flush);
  gathered += text + END;
  if (gathered.length > MAX_GATHERED) flush();
}

/** @param {object} message */
function send(message) {
  write(encode(message));
}

/** @param {unknown} error */
function report(error) {
  send({ command: 'error', msg: error instanceof Error ? error.stack : String(error) });
}

/** @param {Emit} details @param {OnTaskIds} [onTaskIds] */
function emit({ tuple, stream, task, id, anchorTupleId }, onTaskIds) {
  let text = `{"command":"emit","tuple":${encode(tuple)}`;
  if (stream != null) text += `,"stream":${encode(stream)}`;
  if (task != null) text += `,"task":${encode(task)}`;
  if (id != null) text += `,"id":${encode(id)}`;
  if (anchorTupleId != null) text += `,"anchors":${encode(anchorTupleId)}`;
  emitted++;
  if (onTaskIds && !task) {
    awaitingIds.push(onTaskIds);
    write(`${text}}`);
  } else {
    write(`${text},"need_task_ids":false}`);
    if (task) onTaskIds?.([task]);
  }
}

/** A key's state, which the worker has lent for this transaction. What an input does to it can be undone if no other input uses it meanwhile. */
class Loan {
  /** The latest input to use it. @type {Borrower | undefined} */
  user = undefined;
  /** The state as that found it. @type {Record<string, any> | undefined} */
  before = undefined;
  /** The timers that it has set. @type {[number, boolean][]} */
  timers = [];
  users = 0;
  large = false;

  /** @param {number} key @param {[string, unknown][]} state */
  constructor(key, state) {
    this.key = key;
    /** @type {Record<string, any>} */
    this.state = Object.assign(Object.create(null), Object.fromEntries(state));
  }

  /** @param {Borrower} input */
  use(input) {
    this.keep();
    if (input.settled) return;
    if (this.users === 0 && (input.undo || !this.large)) {
      copied = 0;
      this.before = copy(this.state);
      this.large = copied > MOST_COPIED;
    }
    if (!input.used) this.users++;
    [this.user, input.used] = [input, true];
  }

  keep() {
    for (const tuple of this.timers.splice(0)) send({ command: 'timer', id: this.key, tuple });
    this.user = this.before = undefined;
  }

  /** @param {Borrower} input */
  undo(input) {
    if (this.user !== input || !this.before) return !input.used;
    for (const name of Object.keys(this.state)) delete this.state[name];
    Object.assign(this.state, this.before);
    this.timers.length = 0;
    return true;
  }
}

/** @type {Map<number, Loan>} */
const lent = new Map();
/** The keys whose inputs go back untried, until the worker has queued them behind one that failed. With 0 in it, all do. @type {Set<number>} */
const blocked = new Set();
const LOAN = Symbol('loan');
let copied = 0;

/** What cannot be stored is left as it is, for save to name. @param {any} value @returns {any} */
function copy(value) {
  copied++;
  if (typeof value !== 'object' || value === null) return value;
  if (Array.isArray(value)) return value.map(copy);
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== null && prototype !== Object.prototype) return value;
  return Object.setPrototypeOf(Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item)])), prototype);
}

/** Refuses what would come back as something else, and so give other results after a commit. @param {any} value @param {string} where */
function checkStorable(value, where) {
  if (typeof value !== 'object' || value === null || Buffer.isBuffer(value) || value instanceof Decimal) return;
  if (![null, Object.prototype, Array.prototype].includes(Object.getPrototypeOf(value))) {
    throw new TypeError(`${where} is a ${value.constructor?.name}; state holds plain objects, arrays, text, Buffers, numbers and null`);
  }
  for (const [name, item] of Object.entries(value)) checkStorable(item, `${where}.${name}`);
}

function save() {
  for (const [id, loan] of lent) {
    loan.keep();
    checkStorable(loan.state, 'state');
    send({ command: 'state', id, tuple: Object.entries(loan.state).flatMap((entry) => (entry[1] === undefined ? [] : entry)) });
  }
  lent.clear();
}

/** @param {Tuple} tup */
function loanOf(tup) {
  const input = tup[LOAN];
  if (!input) throw new Error('no managed state here: the bolt needs `state: true`, and a tick has no key');
  if (lent.get(input.loan.key) !== input.loan) throw new Error("a tuple's state can be used only until the tuple is acked");
  if (input.loan.user !== input) input.loan.use(input);
  return input.loan;
}

/** @param {Tuple} tup @param {boolean} failed */
function settle(tup, failed) {
  const input = tup[LOAN];
  if (!input || input.settled) return;
  const { loan } = input;
  if ((failed || input.undo === 'always') && loan.undo(input)) send({ command: 'undone', id: tup.id });
  if (failed) blocked.add(loan.key);
  if (loan.user === input) loan.keep();
  if (input.used) loan.users--;
  input.settled = true;
}

/** @param {Tuple} tup @param {number | Date} at @param {boolean} wanted */
function changeTimer(tup, at, wanted) {
  const loan = loanOf(tup);
  loan.timers.push([Math.round(Number(at)), wanted]);
  if (loan.user !== tup[LOAN]) loan.keep();
}

/** Gives back an input with state, unless it is its turn. @param {{id: string, key: number}} message */
function takesTurn({ id, key }) {
  if (Date.now() - readAt > PATIENCE_MILLISECONDS) blocked.add(0);
  if (!blocked.has(0) && !blocked.has(key)) return true;
  send({ command: blocked.has(0) ? 'late' : 'untried', id });
  return false;
}

/** What the bolt keeps for each open request, by its number. @type {Map<number, Record<string, any>>} */
const requests = new Map();

/** A bolt's input. */
class Tuple {
  /** With `completes: true`, what this task keeps for the call that the tuple came of. @type {Record<string, any> | undefined} */
  request = undefined;

  /** With `revisions: true`, the result that it is a row of. @type {string | undefined} */
  identity = undefined;

  /** Which revision of that it is, or 0 for a first row. */
  revision = 0;

  revoked = false;

  /** The values that it takes back. @type {any[] | undefined} */
  previous = undefined;

  /** @type {Borrower | undefined} */
  [LOAN] = undefined;

  /** The managed state of the tuple's key. Change it in place, before the tuple is acked. */
  get state() {
    return loanOf(this).state;
  }

  /** @param {string} id @param {string} component @param {string} stream @param {number} task @param {any[]} values */
  constructor(id, component, stream, task, values) {
    this.id = id;
    this.component = component;
    this.stream = stream;
    this.task = task;
    this.values = values;
  }

  isHeartbeatTuple() {
    return this.task === -1 && this.stream === '__heartbeat';
  }

  isTickTuple() {
    return this.task === -1 && this.stream === '__tick';
  }
}

/**
 * Gives each message to a step, and the next only once that has called its second argument.
 * @param {(message: any, next: () => void) => void} step
 */
function serve(step) {
  /** @type {unknown[]} */
  const queue = [];
  let [head, busy, looping, partial, seam] = [0, false, false, '', ''];
  const next = () => {
    busy = false;
    if (looping) return;
    looping = true;
    while (!busy && head < queue.length) {
      busy = true;
      step(queue[head++], next);
      if (Date.now() - flushedAt > FLUSH_MILLISECONDS) flush();
    }
    if (head === queue.length) head = queue.length = 0;
    looping = false;
  };
  process.stdin.setEncoding('utf8');
  process.stdin.on('end', () => process.exit(0));
  process.stdin.on('data', (data) => {
    const latest = seam + data;
    readAt = Date.now();
    seam = latest.slice(1 - END.length);
    partial += data;
    if (!latest.includes(END)) return; // so a long message is searched once
    const frames = partial.split(END);
    partial = frames.pop() ?? '';
    for (const message of frames.map(decode)) {
      if (Array.isArray(message)) awaitingIds.shift()?.(message);
      else queue.push(message);
    }
    if (!busy) next();
  });
}

/** Fails an input whose call throws, or returns a promise that is rejected. @param {() => unknown} call @param {Done} done */
function attempt(call, done) {
  /** @param {unknown} error */
  const fail = (error) => done(error || new Error(`${error} was thrown`));
  try {
    const result = call();
    if (result instanceof Promise) result.catch(fail);
  } catch (error) {
    fail(error);
  }
}

const HANDLE = Symbol('handle');

/** What spouts and bolts share. Instances have no state, so a script need not call the constructor. */
class Component {
  /** @param {Record<string, any>} _conf @param {Record<string, any>} _context @param {Done} done */
  initialize(_conf, _context, done) {
    done();
  }

  /** Emits a tuple. Leave out the callback unless you need it: it costs a message. @param {Emit} details @param {OnTaskIds} [onTaskIds] */
  emit(details, onTaskIds) {
    emit(details, onTaskIds);
  }

  /** Emits a tuple to details.task. @param {Emit} details */
  emitDirect(details) {
    if (!details.task) throw new Error('emitDirect needs a task');
    emit(details);
  }

  /** @param {unknown} msg @param {number} [level] from 0 (trace) to 4 (error) */
  log(msg, level) {
    send({ command: 'log', msg, level });
  }

  /** Shows an error in the topology's status. @param {unknown} error */
  reportError(error) {
    report(error);
  }

  /** Shows a metric's latest value in the topology's status. @param {string} name @param {unknown} params */
  rpcMetrics(name, params) {
    send({ command: 'metrics', name, params });
  }

  /** Sends any message of the protocol. @param {object} message */
  sendMsgToParent(message) {
    send(message);
  }

  sync() {
    write('{"command":"sync"}');
  }

  /** Serves the worker until it stops. An exception that fails no input ends the process, which is then restarted. */
  run() {
    Object.defineProperty(process, 'stdout', { value: process.stderr });
    globalThis.console = new console.Console(process.stderr);
    process.on('uncaughtExceptionMonitor', report);
    process.on('exit', flush);
    let greeted = false;
    serve((message, next) => {
      if (greeted) return this[HANDLE](message, next);
      greeted = true;
      fs.writeFileSync(path.join(message.pidDir, String(process.pid)), '');
      send({ pid: process.pid, pipelines: true, state: true, decimals: true });
      this.initialize(message.conf, message.context, (error) => {
        if (error) throw error;
        next();
      });
    });
  }

  /** @param {any} _message @param {() => void} next */
  [HANDLE](_message, next) {
    next();
  }
}

/** A bolt. It may work on many tuples at once, and finish them in any order. */
class BasicBolt extends Component {
  /** Is called for each input and tick. done() acks it, and done(error) or an exception fails it. @param {Tuple} _tup @param {Done} done */
  process(_tup, done) {
    done();
  }

  /** Is called when a timer fires. The tuple has its key's values and state. @param {Tuple} _tup @param {number} _at @param {Done} done */
  timer(_tup, _at, done) {
    done();
  }

  /** Is called when a request has no tuple left. Anchor emits to the tuple. @param {Tuple} _tup @param {number} _round @param {Done} done */
  complete(_tup, _round, done) {
    done();
  }

  /** Has timer called for the tuple's key, at a time in Unix milliseconds. @param {Tuple} tup @param {number | Date} at */
  setTimer(tup, at) {
    changeTimer(tup, at, true);
  }

  /** Undoes setTimer. @param {Tuple} tup @param {number | Date} at */
  cancelTimer(tup, at) {
    changeTimer(tup, at, false);
  }

  /** @param {Tuple} tup */
  ack(tup) {
    settle(tup, false);
    write(`{"command":"ack","id":"${tup.id}"}`);
  }

  /** @param {Tuple} tup @param {unknown} [error] */
  fail(tup, error) {
    if (error) report(error);
    settle(tup, true);
    send({ command: 'fail', id: tup.id });
  }

  /** Sets aside an input that can never succeed. Storm has no such call. @param {Tuple} tup @param {unknown} cause */
  reject(tup, cause) {
    settle(tup, false);
    send({ command: 'reject', id: tup.id, msg: String(cause) });
  }

  /** @param {any} message @param {() => void} next */
  [HANDLE](message, next) {
    const tup = new Tuple(message.id, message.comp, message.stream, message.task, message.tuple);
    if (message.change) Object.assign(tup, message.change);
    if (message.state) lent.set(message.key, new Loan(message.key, message.state));
    const loan = message.key && lent.get(message.key);
    if (loan) tup[LOAN] = { loan, undo: message.undo, used: false, settled: false };
    if (loan && tup.task !== -1 && !takesTurn(message)) return next();
    if (message.request) requests.set(message.request, (tup.request = requests.get(message.request) ?? Object.create(null)));
    /** @type {Done} */
    const done = (error) => (error ? this.fail(tup, error) : this.ack(tup));
    if (tup.task !== -1) attempt(() => this.process(tup, done), done);
    else if (tup.isHeartbeatTuple()) this.sync();
    else if (tup.stream === '__save') save();
    else if (tup.stream === '__resume' && message.key) blocked.delete(message.key);
    else if (tup.stream === '__resume') blocked.clear();
    else if (tup.stream === '__forget') requests.delete(message.request);
    else if (tup.stream === '__complete') this.complete(tup, tup.values[0], done);
    else if (tup.stream === '__timer') this.timer(tup, message.at, done);
    else this.process(tup, done);
    next();
  }
}

/** A source of tuples. It gets no call until it is done with the one before. */
class Spout extends Component {
  /** @param {Done} done */
  nextTuple(done) {
    done();
  }

  /** @param {any} _id @param {Done} done */
  ack(_id, done) {
    done();
  }

  /** @param {any} _id @param {Done} done */
  fail(_id, done) {
    done();
  }

  /** @param {Done} done */
  activate(done) {
    done();
  }

  /** @param {Done} done */
  deactivate(done) {
    done();
  }

  /** Says, in nextTuple, that there is no more to emit unless a tuple fails. Storm has no such call. */
  finish() {
    finished = true;
    send({ command: 'finish' });
  }

  /** @param {{command: string, id: unknown, count?: number}} message @param {() => void} next */
  [HANDLE]({ command, id, count = 1 }, next) {
    const done = () => {
      this.sync();
      next();
    };
    const [deadline, enough] = [Date.now() + FLUSH_MILLISECONDS, emitted + count];
    const produce = () => {
      const before = emitted;
      finished = false;
      this.nextTuple(() => (!finished && emitted > before && emitted < enough && Date.now() < deadline ? produce() : done()));
    };
    if (command === 'next') produce();
    else if (command === 'ack' || command === 'fail') this[command](id, done);
    else if (command === 'activate' || command === 'deactivate') this[command](done);
    else done();
  }
}

/**
 * Lets a class be inherited from in the old way too, by Base.call(this).
 * @template {object} T @param {T} base @returns {T}
 */
function callable(base) {
  return new Proxy(base, { apply() {} });
}

exports.BasicBolt = callable(BasicBolt);
exports.Spout = callable(Spout);
exports.Tuple = Tuple;
exports.Decimal = Decimal;
