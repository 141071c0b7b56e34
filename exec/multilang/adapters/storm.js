// Spouts and bolts for gale, with the API of Storm's module of this name.
// Output gathers until the event loop turns, so that one write carries many messages.
'use strict';

const fs = require('node:fs');
const path = require('node:path');
const { inspect } = require('node:util');

const { queueMicrotask, structuredClone: clone } = globalThis;

/**
 * @typedef {(error?: unknown) => void} Done
 * @typedef {(tasks: number[]) => void} OnTaskIds
 * @typedef {{tuple: unknown[], stream?: string, task?: number, id?: unknown, anchorTupleId?: string | string[]}} Emit
 * @typedef {{loan: Loan, undo?: string, checked: boolean, used: boolean, settled: boolean}} Borrower
 */

const END = '\nend\n';
const MAX_GATHERED = 1 << 15;
const FLUSH_MILLISECONDS = 5;
// An input with state that has been read, and has then waited this long, goes back so that it cannot hold up a commit.
const PATIENCE_MILLISECONDS = 1000;
// State of more values is copied before each input only once one has failed.
const MOST_COPIED = 256;
// About the most memory for the entries of one large value. Those of all may take twice that.
const MOST_CACHED = 64 << 20;
// A read takes as long as sending about that many entries.
const READ_COST = 32;
const PAGE_ITEMS = 128;
// The worker's limits on what it stores.
const [MOST_DEPTH, MOST_DIGITS, MOST_BYTES] = [60, 1000, (16 << 20) - (16 << 10)];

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
/** Those who wait for an answer, in the order in which they asked. @type {((answer: any[]) => void)[]} */
const awaiting = [];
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
    awaiting.push((ids) => (asking ? queueMicrotask(() => onTaskIds(ids)) : onTaskIds(ids)));
    write(`${text}}`);
  } else {
    write(`${text},"need_task_ids":false}`);
    if (task) onTaskIds?.([task]);
  }
}

/** The messages that have been read, of which those from head on have yet to be handled. @type {any[]} */
const queue = [];
let [head, partial, seam, asking, resuming] = [0, '', '', false, false];

/** @param {string} data */
function receive(data) {
  const latest = seam + data;
  seam = latest.slice(1 - END.length);
  partial += data;
  if (!latest.includes(END)) return; // so a long message is searched once
  const frames = partial.split(END);
  partial = frames.pop() ?? '';
  const earlier = queue.length;
  const answers = [];
  for (const message of frames.map(decode)) {
    if (Array.isArray(message)) answers.push({ message, take: awaiting.shift() });
    else queue.push(message);
  }
  if (queue.length > earlier) queue[earlier].readAt = Date.now();
  for (const { message, take } of answers) take?.(message); // which may read on
}

const chunk = Buffer.allocUnsafe(1 << 16);

/** Waits for an answer without a turn of the event loop, since a script reads its state with no callback. @param {object} request @returns {any[]} */
function ask(request) {
  /** @type {any[] | undefined} */
  let answer;
  awaiting.push((given) => (answer = given));
  send(request);
  flush();
  for (asking = true; !answer; ) {
    try {
      const size = fs.readSync(0, chunk);
      if (size === 0) process.exit(0);
      receive(chunk.toString('latin1', 0, size)); // it is all ASCII
    } catch (error) {
      if (/** @type {NodeJS.ErrnoException} */ (error).code !== 'EAGAIN') throw error;
      Atomics.wait(nap, 0, 0, 0.02);
    }
  }
  asking = false;
  if (!resuming) setImmediate(resume); // other messages may have come meanwhile
  resuming = true;
  return answer;
}

const [UNREAD, GONE] = [Symbol('unread'), Symbol('gone')];

/** Describes a large value. */
class Ref {
  /** @param {number[]} numbers */
  constructor(numbers) {
    this.numbers = numbers;
  }
}

/** What the worker has of a large value, as far as that has been read. */
class Cache {
  /** @type {Map<string | number, any>} */
  entries = new Map();
  complete = false;
  misses = 0;
  size = 0;
  /** The number and the bytes of the state's own names, once they have been asked for. @type {number[] | undefined} */
  extent = undefined;
  /** All of it, once it has been loaded or has left the state. @type {any} */
  last = undefined;
}

/** Those that outlast a transaction, by version, the latest used last. Only this process changes what they stand for. @type {Map<number, Cache>} */
const caches = new Map();
let cached = 0;

/** @param {number} version */
function takeCache(version) {
  const cache = caches.get(version) ?? new Cache();
  caches.delete(version);
  cached -= cache.size;
  return cache;
}

/** @param {number} version @param {Cache} cache @param {number} size */
function keepCache(version, cache, size) {
  takeCache(version);
  caches.set(version, cache);
  cached += cache.size = size;
  for (const oldest of caches.keys()) {
    if (cached <= 2 * MOST_CACHED) break;
    takeCache(oldest);
  }
}

/** By the proxy that stands for each. @type {WeakMap<object, Entries>} */
const entriesOf = new WeakMap();

/** Returns a large value that has been loaded without its proxy, which is faster. @param {any} value */
function bare(value) {
  const entries = entriesOf.get(value);
  return entries?.loaded && !entries.loan.careful ? entries.expose() : value;
}

let turns = 0;

/** A large value, which the worker keeps entry by entry. */
class Entries {
  /** The entries that have been set or deleted, or that the script could have changed in place. @type {Map<any, any>} */
  own = new Map();
  /** Those that the latest input can undo. */
  noted = new Set();
  /** What the cache is to have for them, once they have been given back. @type {Map<any, any> | undefined} */
  saved = undefined;
  /** The turn in which each name was added. They follow the stored names that are still in place. @type {Map<string, number>} */
  added = new Map();
  /** @type {Set<string>} */
  deleted = new Set();
  loaded = false;
  /** Whether own has every entry, so that what the worker has no longer counts. */
  whole = false;
  /** Whether the script may have the value without its proxy. */
  exposed = false;
  grown = 0;
  uses = 0;

  /** @param {Loan} loan @param {number[]} ref */
  constructor(loan, ref) {
    this.loan = loan;
    this.ref = ref;
    this.isList = ref[1] === 1;
    this.cache = loan.closed ? new Cache() : takeCache(ref[5]);
    this.extent = ref[0] ? [ref[3], ref[4]] : this.cache.extent;
    /** A list's indexes begin here, and so stay the same when items before them are dropped. */
    this.first = ref[2];
    /** @type {any} */
    this.target = this.isList ? [] : Object.create(ref[0] ? Object.prototype : null);
    this.handler = { entries: this };
    /** @type {any} */
    this.value = new Proxy(this.target, /** @type {any} */ (this.handler));
    entriesOf.set(this.value, this);
    if (!loan.closed) loan.large.push(this);
    this.unload();
  }

  unload() {
    if (this.isList) this.target.length = 0;
    for (const name of Object.keys(this.target)) delete this.target[name];
    // util.inspect looks at the target, and not through the proxy.
    Object.defineProperty(this.target, inspect.custom, { value: () => this.load(), configurable: true });
    Object.setPrototypeOf(this.handler, this.loan.closed ? KEPT_TRAPS : this.isList ? LIST_TRAPS : MAP_TRAPS);
    this.loaded = false;
  }

  /** @param {string} what @param {unknown} [key] */
  ask(what, key = null, count = 0) {
    const { closed, owner } = this.loan;
    return ask({ command: closed ? 'reread' : 'read', id: closed ? owner : this.loan.key, tuple: [what, this.ref, key, count] });
  }

  /** Gives each entry of an answer to a function, and returns where the rest begin. @param {any[]} answer @param {(key: any, value: any) => void} take */
  static each([plain, large, following], take) {
    for (const [key, value] of plain) take(key, value);
    for (const [key, numbers] of large) take(key, new Ref(numbers));
    return following;
  }

  /** Gives an object's entries by name, which is faster, or in their order. @param {(key: any, value: any) => void} take */
  readAll(take, inOrder = false) {
    const what = inOrder && !this.isList ? 'up' : 'from';
    const start = this.isList ? this.first : inOrder ? 0 : '';
    for (let from = start; from !== null && !this.whole; ) from = Entries.each(this.ask(what, from, 1 << 14), take);
  }

  get length() {
    this.extent ??= this.ask('size');
    return this.extent[0] + this.grown;
  }

  get entrySize() {
    const [count, size] = this.extent ?? [1, 16];
    return 150 + (4 * size) / Math.max(count, 1);
  }

  get fits() {
    return this.length * this.entrySize <= MOST_CACHED;
  }

  /** Reads all once single reads have cost as much as that will. @param {any} key */
  fetch(key) {
    const { cache } = this;
    const remember = cache.entries.set.bind(cache.entries);
    cache.misses++;
    if ((this.extent || cache.misses > READ_COST) && cache.misses * READ_COST > this.length && this.fits) {
      cache.entries.clear();
      this.readAll(remember);
      [cache.complete, cache.misses] = [!this.isList, 0];
    } else {
      if (cache.entries.size * this.entrySize > MOST_CACHED) {
        cache.entries.clear();
        cache.complete = false;
      }
      Entries.each(this.isList ? this.ask('from', key - (key % PAGE_ITEMS), PAGE_ITEMS) : this.ask('one', key, 1), remember);
    }
    if (!cache.entries.has(key) || cache.entries.get(key) === UNREAD) remember(key, GONE);
    return cache.entries.get(key);
  }

  /** @param {any} key */
  peek(key) {
    if (this.own.has(key)) return this.own.get(key);
    const value = this.cache.entries.get(key);
    if (value === undefined && this.cache.complete) return GONE;
    return value === undefined || value === UNREAD ? this.fetch(key) : value;
  }

  /** Returns one for the script, or GONE. @param {any} key */
  entry(key) {
    let value = this.peek(key);
    if (typeof value !== 'object' || value === null) return value;
    if (!this.own.has(key)) this.own.set(key, (value = this.loan.attach(value)));
    this.note(key);
    return bare(value);
  }

  /** @param {any} key @param {unknown} value @param {number} added */
  put(key, value, added) {
    this.note(key);
    this.own.set(key, value);
    this.grown += added;
    if (this.isList || added === 0) return;
    const turn = this.added.get(key);
    this.added.delete(key);
    if (added > 0) this.added.set(key, turns++);
    else this.deleted.add(key);
    if (this.loan.before) this.loan.undoing.push(() => (turn === undefined ? this.added.delete(key) : this.added.set(key, turn)));
  }

  addedNames() {
    return [...this.added].sort((a, b) => a[1] - b[1]).map(([name]) => name);
  }

  /** Tells whether a stored name is where it was. @param {string} name */
  inPlace(name) {
    return !this.added.has(name) && this.own.get(name) !== GONE;
  }

  /** Returns the entries that the latest input may have changed. @returns {[any, any][]} */
  touched() {
    const keys = [...(this.loan.before ? this.noted : this.own.keys())].filter((key) => this.own.has(key) && this.own.get(key) !== GONE);
    return keys.filter((key) => !this.isList || (key >= this.first && key < this.first + this.length)).map((key) => [key, this.own.get(key)]);
  }

  /** Drops items from a list's ends. @param {number} first @param {number} last */
  drop(first, last) {
    this.note(null);
    this.first += first;
    this.grown -= first + last;
  }

  /** Precedes what may change an entry or the length, so that it can be undone. @param {any} key */
  note(key) {
    const { loan, own, first, grown } = this;
    if (!loan.before || this.noted.has(key)) return;
    if (this.noted.size === 0) loan.noted.push(this.noted);
    this.noted.add(key);
    const was = own.has(key) ? copy(own.get(key)) : UNREAD;
    loan.costly ||= copied > MOST_COPIED * (1 + loan.undoing.length);
    loan.undoing.push(() => {
      [this.first, this.grown] = [first, grown];
      if (was === UNREAD) own.delete(key);
      else own.set(key, was);
    });
  }

  /** Makes the value a plain one. */
  load() {
    if (this.loaded) return this.target;
    if (this.loan.closed) this.fillKept();
    else this.fill();
    delete this.target[inspect.custom];
    Object.setPrototypeOf(this.handler, null);
    this.loaded = true;
    if (this.loan.before) this.loan.undoing.push(() => this.unload());
    if (this.loan.careful && !this.loan.closed) this.loan.loaded.push(this);
    return this.target;
  }

  fill() {
    const { target, first, own, loan } = this;
    for (const [key, value] of own) if (typeof value === 'object') this.note(key);
    if (this.isList) {
      const end = first + this.length;
      this.readAll((at, value) => at < end && (target[at - first] = own.has(at) ? null : loan.attach(value)));
      for (const [at, value] of own) if (at >= first && at < end) target[at - first] = value;
      return;
    }
    this.readAll((name, value) => this.inPlace(name) && define(target, name, own.has(name) ? own.get(name) : loan.attach(value)), true);
    for (const name of this.addedNames()) define(target, name, own.get(name));
  }

  /** Reads a value that the script has kept from an earlier transaction, as the latest has left it. */
  fillKept() {
    const { target, cache } = this;
    if (cache.last) {
      for (const [key, value] of Object.entries(cache.last)) define(target, key, value);
      return;
    }
    /** @type {number | undefined} */
    let first;
    let found = false;
    this.readAll((key, value) => {
      found = true;
      define(target, this.isList ? key - (first ??= key) : key, this.loan.attach(value));
    }, true);
    if (!found && this.ref[0] && (cache.extent?.[0] ?? this.length) > 0) {
      throw new Error('this large value was kept from an earlier tuple, and has left the state since; keep a structuredClone of it');
    }
  }

  /** Loads it for a script that is to use it without its proxy, which is faster. */
  expose() {
    this.exposed = true;
    return this.load();
  }

  /** Takes the entries out of a loaded value, so that an input again copies only those that it uses. */
  adopt() {
    const { target } = this;
    if (!this.loaded || this.exposed || !Object.isExtensible(target)) return;
    this.own = new Map(this.isList ? target.entries() : Object.entries(target));
    this.added = new Map(this.isList ? [] : Array.from(this.own.keys(), (name) => [name, turns++]));
    [this.whole, this.first, this.grown, this.extent] = [true, 0, 0, [this.own.size, 0]];
    this.cache.entries.clear();
    this.cache.complete = true;
    this.unload();
  }

  /** @param {string} where */
  patch(where) {
    /** @type {unknown[]} */
    const changed = [];
    const deleted = [...this.deleted].filter((name) => !this.inPlace(name));
    const length = this.isList ? this.length : 0;
    this.saved = new Map();
    for (const key of [...this.own.keys()].filter((name) => !this.added.has(name)).concat(this.addedNames())) {
      let value = this.own.get(key);
      const count = copied;
      if (this.isList && (key < this.first || key >= this.first + length)) {
        value = GONE;
      } else if (value === undefined && !this.isList) {
        this.grown--;
        value = GONE;
        deleted.push(key);
      } else if (value !== GONE) {
        changed.push(key, (value = storable(value, `${where}.${key}`, this.loan)));
      }
      // The worker may split one that has grown, and has the last word on one with a large value in it.
      this.saved.set(key, copied - count <= PAGE_ITEMS ? value : UNREAD);
    }
    copied += PAGE_ITEMS;
    return { '\u0000large': [this.ref, this.first, length, changed, deleted] };
  }

  close() {
    const { cache } = this;
    if (!this.loaded) Object.setPrototypeOf(this.handler, KEPT_TRAPS);
    else if (!this.saved) cache.last = this.target;
    if (!this.saved || !this.ref[5]) return;
    for (const [key, value] of this.saved) {
      if (value === GONE) cache.entries.delete(key);
      else if (!this.isList || cache.entries.has(key)) cache.entries.set(key, value);
    }
    if (this.extent) cache.extent = [this.length, (this.extent[1] * this.length) / Math.max(this.extent[0], 1)];
    keepCache(this.ref[5], cache, 1000 + cache.entries.size * this.entrySize);
  }
}

/** @param {any} target @param {string | number} key @param {unknown} value */
function define(target, key, value) {
  if (key === '__proto__') Object.defineProperty(target, key, { value, writable: true, enumerable: true, configurable: true });
  else target[key] = value;
}

/** @typedef {ProxyHandler<any> & ThisType<{entries: Entries}>} Traps */

/** What needs all of a large value. @type {Traps} */
const LOADING_TRAPS = {
  ownKeys() {
    return Reflect.ownKeys(this.entries.load());
  },
  defineProperty(_, key, descriptor) {
    return Reflect.defineProperty(this.entries.expose(), key, descriptor);
  },
  getOwnPropertyDescriptor(_, key) {
    return Reflect.getOwnPropertyDescriptor(this.entries.load(), key);
  },
  preventExtensions() {
    return Reflect.preventExtensions(this.entries.load());
  },
};

/** For a value whose transaction has ended. @type {Traps} */
const KEPT_TRAPS = {
  ...LOADING_TRAPS,
  get(_, key) {
    return this.entries.load()[key];
  },
  has(_, key) {
    return key in this.entries.load();
  },
  set(_, key, value) {
    return Reflect.set(this.entries.load(), key, value);
  },
  deleteProperty(_, key) {
    return Reflect.deleteProperty(this.entries.load(), key);
  },
};

/** @type {Traps} */
const MAP_TRAPS = {
  ...LOADING_TRAPS,
  get(target, key) {
    const value = typeof key === 'string' ? this.entries.entry(key) : GONE;
    return value === GONE ? target[key] : value;
  },
  has(target, key) {
    return (typeof key === 'string' && this.entries.peek(key) !== GONE) || key in target;
  },
  getOwnPropertyDescriptor(target, key) {
    if (typeof key !== 'string') return Reflect.getOwnPropertyDescriptor(target, key);
    const value = this.entries.entry(key);
    return value === GONE ? undefined : { value, writable: true, enumerable: true, configurable: true };
  },
  set(target, key, value) {
    if (typeof key !== 'string') return Reflect.set(target, key, value);
    this.entries.put(key, value, Number(this.entries.peek(key) === GONE));
    return true;
  },
  deleteProperty(target, key) {
    if (typeof key === 'string' && this.entries.peek(key) !== GONE) this.entries.put(key, GONE, -1);
    return Reflect.deleteProperty(target, key);
  },
};

/** Returns NaN for what is no index. @param {string | symbol} key */
function indexOf(key) {
  return typeof key === 'string' && String(Number(key) >>> 0) === key ? Number(key) : NaN;
}

/** Does what splice does, with no load if it only drops items from an end. @param {Entries} entries @param {any[]} args */
function splice(entries, args) {
  const { length, value } = entries;
  const start = args[0] < 0 ? Math.max(length + args[0], 0) : Math.min(args[0], length);
  const count = Math.max(Math.min(args.length > 1 ? args[1] : length, length - start), 0);
  const atEnd = start === 0 || start + count === length;
  if (entries.loaded || args.length > 2 || !Number.isInteger(start + count) || !atEnd) return entries.load().splice(...args);
  const dropped = value.slice(start, start + count);
  entries.drop(start === 0 ? count : 0, start === 0 ? 0 : count);
  return dropped;
}

/** The methods of an array that use only the items which they are about. */
const BY_ITEM = new Set(['constructor', 'push', 'pop', 'at', 'slice']);

/** @type {Traps} */
const LIST_TRAPS = {
  ...LOADING_TRAPS,
  get(target, key) {
    const { entries } = this;
    const index = indexOf(key);
    if (index < entries.length) {
      entries.uses++;
      return entries.entry(entries.first + index);
    }
    if (key === 'length') return entries.length;
    if (key === 'splice') return (/** @type {any[]} */ ...args) => splice(entries, args);
    if (key === 'shift') return () => splice(entries, [0, 1])[0];
    const method = target[key];
    if (typeof method !== 'function' || BY_ITEM.has(/** @type {string} */ (key)) || !entries.fits) return method;
    if (!entries.loan.careful) return method.bind(entries.expose());
    entries.load();
    return method;
  },
  has(target, key) {
    return indexOf(key) < this.entries.length || key in target;
  },
  set(_, key, value) {
    const { entries } = this;
    const [index, { length }] = [indexOf(key), entries];
    if (index <= length) entries.put(entries.first + index, value, Number(index === length));
    else if (key === 'length' && value >>> 0 === value && value <= length) entries.drop(0, length - value);
    else return Reflect.set(entries.load(), key, value);
    return true;
  },
  deleteProperty(target, key) {
    const { entries } = this;
    if (indexOf(key) < entries.length) entries.put(entries.first + indexOf(key), undefined, 0);
    return Reflect.deleteProperty(target, key);
  },
};

let hasLarge = false;

// No proxy can be cloned, so a value with large ones in it is copied first.
globalThis.structuredClone = (value, options) => {
  try {
    return clone(value, options);
  } catch (error) {
    if (!hasLarge) throw error;
    return clone(copy(value, true), options);
  }
};

/** A key's state, which the worker has lent for this transaction. What an input does to it can be undone if no other input uses it meanwhile. */
class Loan {
  /** The latest input to use it. @type {Borrower | undefined} */
  user = undefined;
  /** The state as that found it. @type {Record<string, any> | undefined} */
  before = undefined;
  /** The timers that it has set. @type {[number, boolean][]} */
  timers = [];
  users = 0;
  costly = false;
  /** @type {Entries[]} */
  large = [];
  /** How to undo what that input has done to large values. @type {(() => void)[]} */
  undoing = [];
  /** The entries that this covers. @type {Set<unknown>[]} */
  noted = [];
  /** Whether the latest input had to be undoable at any cost, and the large values that such inputs have loaded. */
  careful = false;
  /** @type {Entries[]} */
  loaded = [];
  closed = false;

  /** @param {{key: number, state: [string, unknown][], large?: [string, number[]][], names?: number[], owner?: number}} message */
  constructor({ key, state, large = [], names, owner }) {
    this.key = key;
    /** The number by which the worker knows the key after the transaction. */
    this.owner = owner;
    hasLarge ||= owner !== undefined;
    /** @type {Record<string, any>} */
    this.state = names ? this.attach(new Ref(names)) : Object.assign(Object.create(null), Object.fromEntries(state));
    this.largeNames = large.map(([name]) => name);
    for (const [name, numbers] of large) this.state[name] = this.attach(new Ref(numbers));
  }

  /** @param {unknown} read */
  attach(read) {
    return read instanceof Ref ? new Entries(this, read.numbers).value : read;
  }

  /** Spares later inputs the proxies of what has been loaded, or is gone through again and again. */
  unwrap() {
    this.state = bare(this.state);
    for (const name of this.largeNames) {
      const entries = entriesOf.get(this.state[name]);
      if (entries && (entries.loaded || (entries.uses > 8 * entries.length && entries.fits))) this.state[name] = entries.expose();
    }
  }

  /** @param {Borrower} input */
  use(input) {
    this.keep();
    if (input.settled) return;
    this.careful = input.undo !== undefined;
    if (this.large.length > 0 && !this.careful) this.unwrap();
    if (this.users === 0 && (input.undo || !this.costly)) {
      while (this.loaded.length > 0) this.loaded.pop()?.adopt();
      copied = 0;
      this.before = copy(this.state);
      this.costly = copied > MOST_COPIED;
    }
    if (!input.used) this.users++;
    [this.user, input.used] = [input, true];
  }

  keep() {
    for (const tuple of this.timers.splice(0)) send({ command: 'timer', id: this.key, tuple });
    this.user = this.before = undefined;
    if (this.undoing.length === 0 && this.noted.length === 0) return;
    this.undoing.length = 0;
    for (const noted of this.noted.splice(0)) noted.clear();
  }

  /** @param {Borrower} input */
  undo(input) {
    if (this.user !== input || !this.before) return !input.used;
    for (const undo of this.undoing.splice(0).reverse()) undo();
    if (this.before !== this.state) {
      for (const name of Object.keys(this.state)) delete this.state[name];
      Object.assign(this.state, this.before);
    }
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

/**
 * What cannot be stored is left as it is, for save to name. So are large values, which undo their own changes, unless all is wanted.
 * @param {any} value @returns {any}
 */
function copy(value, all = false) {
  copied++;
  if (typeof value !== 'object' || value === null || (!all && entriesOf.get(value)?.loaded === false)) return value;
  if (Array.isArray(value)) return value.map((item) => copy(item, all));
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  const prototype = Object.getPrototypeOf(value);
  if (prototype !== null && prototype !== Object.prototype) return value;
  return Object.setPrototypeOf(Object.fromEntries(Object.entries(value).map(([name, item]) => [name, copy(item, all)])), prototype);
}

const RESERVED = new Set(['$bytes', '$decimal', '$unsupported', '\u0000large']);
// The other lone surrogates stand for bytes that are not UTF-8.
const HALF_PAIR = /[\u{d800}-\u{dc7f}\u{dd00}-\u{dfff}]/u;

/** @param {object} value */
function isPlain(value) {
  return [null, Object.prototype, Array.prototype].includes(Object.getPrototypeOf(value));
}

/** @param {string} digits */
function isStorableDecimal(digits) {
  const [all, whole = '', fraction = '', power = 0] = /^[+-]?(?=\.?\d)(\d*)(?:\.(\d*))?(?:e([+-]?\d+))?$/i.exec(digits) ?? [];
  const [count, exponent] = [(whole + fraction).replace(/^0+/, '').length, Number(power) - fraction.length];
  return all !== undefined && Math.max(count, count + exponent, -exponent) <= MOST_DIGITS;
}

/**
 * Says where in a value is something that cannot be stored, and why. The text goes on from the value's path.
 * @param {any} value @returns {string}
 */
function flawOf(value, depth = 0) {
  if ((typeof value === 'string' || Buffer.isBuffer(value)) && Buffer.byteLength(value) > MOST_BYTES) return ' is longer than the limit of 16 MiB';
  if (typeof value === 'string') return HALF_PAIR.test(value) ? ' has half of a surrogate pair' : '';
  if (typeof value === 'bigint') return value < -(2n ** 63n) || value >= 2n ** 64n ? ' is an integer that does not fit in 64 bits' : '';
  if (value instanceof Decimal) return isStorableDecimal(value.digits) ? '' : ` is a decimal that is not a number of at most ${MOST_DIGITS} digits`;
  if (value == null || typeof value === 'number' || typeof value === 'boolean') return '';
  const entries = entriesOf.get(value);
  if (Buffer.isBuffer(value)) return '';
  if (!isPlain(value)) return ` is a ${value.constructor?.name}; state holds plain objects, arrays, text, Buffers, numbers and null`;
  if (depth > MOST_DEPTH) return ' is nested too deeply, or contains itself';
  const byEntry = entries && !entries.loaded && !entries.loan.closed;
  const items = byEntry ? entries.touched() : Object.entries(value).filter(([, item]) => item !== undefined);
  if (!byEntry && depth > 0 && items.length === 1 && RESERVED.has(items[0][0])) return ` has only the key ${items[0][0]}, which is reserved`;
  for (const [key, item] of items) {
    if (HALF_PAIR.test(key)) return ' has a key with half of a surrogate pair';
    const flaw = flawOf(item, depth + 1);
    if (flaw) return `.${key}${flaw}`;
  }
  return '';
}

/** Returns the error with which an input must fail if it has left something in the state that cannot be stored. @param {Tuple} tup */
function check(tup) {
  const input = tup[LOAN];
  const flaw = input?.checked && input.used && !input.settled && flawOf(input.loan.state);
  if (flaw) send({ command: 'unstorable' });
  return flaw && `TypeError: state${flaw}`;
}

/**
 * Copies a value for the worker. A large value of the loan is given as a patch, the first time that it is met.
 * It refuses what would come back as something else, and so give other results after a commit.
 * @param {any} value @param {string} where @param {Loan | undefined} loan @returns {any}
 */
function storable(value, where, loan) {
  copied++;
  if (typeof value !== 'object' || value === null || value instanceof Decimal) return value ?? null;
  const entries = entriesOf.get(value);
  if (entries?.whole) entries.load();
  if (entries && !entries.loaded && entries.loan === loan && !entries.saved) return entries.patch(where);
  if (entries && !entries.loaded) loan = undefined;
  if (Buffer.isBuffer(value)) return Buffer.from(value);
  if (!isPlain(value)) throw new TypeError(where + flawOf(value));
  if (Array.isArray(value)) return Array.from(value, (item, index) => storable(item, `${where}.${index}`, loan));
  const pairs = storableEntries(value, where, loan);
  if (pairs.length === 1 && RESERVED.has(pairs[0][0])) throw new TypeError(where + flawOf(value, 1));
  return Object.fromEntries(pairs);
}

/** @param {object} value @param {string} where @param {Loan | undefined} loan */
function storableEntries(value, where, loan) {
  return Object.entries(value).flatMap(([name, item]) => (item === undefined ? [] : [[name, storable(item, `${where}.${name}`, loan)]]));
}

// It sends nothing until it has read all that it needs, since one key may have been given another's large value.
function save() {
  const messages = Array.from(lent, ([id, loan]) => {
    loan.keep();
    const names = entriesOf.get(loan.state);
    if (names?.whole) names.load();
    const patched = names?.loaded === false;
    return { command: 'state', id, tuple: patched ? [storable(loan.state, 'state', loan)] : storableEntries(loan.state, 'state', loan).flat() };
  });
  // The script may have kept one that has left the state, and the worker is about to delete it.
  for (const loan of lent.values()) for (const entries of loan.large) if (!entries.saved && (entries.whole || entries.fits)) entries.load();
  messages.forEach(send);
  for (const loan of lent.values()) {
    loan.closed = true;
    for (const entries of loan.large.splice(0)) entries.close();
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

/** Goes on with the messages that have been read, unless one is under way. */
let resume = () => {};

/**
 * Gives each message to a step, and the next only once that has called its second argument.
 * @param {(message: any, next: () => void) => void} step
 */
function serve(step) {
  let [busy, looping] = [false, false];
  const next = () => {
    busy = false;
    if (looping) return;
    looping = true;
    while (!busy && head < queue.length) {
      const message = queue[head];
      [busy, readAt, queue[head++]] = [true, message.readAt ?? readAt, undefined];
      step(message, next);
      if (Date.now() - flushedAt > FLUSH_MILLISECONDS) flush();
      if (head > MAX_GATHERED) head -= queue.splice(0, head).length; // a script that reads its state may never empty it
    }
    if (head === queue.length) head = queue.length = 0;
    looping = false;
  };
  resume = () => {
    resuming = false;
    if (!busy) next();
  };
  process.stdin.setEncoding('utf8');
  process.stdin.on('end', () => process.exit(0));
  process.stdin.on('data', (data) => {
    receive(String(data));
    resume();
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
      send({ pid: process.pid, pipelines: true, state: true, large: true, sorts_indexes: true, decimals: true });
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
    const error = check(tup);
    if (error) return this.fail(tup, error);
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
    const error = check(tup);
    if (error) return this.fail(tup, error);
    settle(tup, false);
    send({ command: 'reject', id: tup.id, msg: String(cause) });
  }

  /** @param {any} message @param {() => void} next */
  [HANDLE](message, next) {
    const tup = new Tuple(message.id, message.comp, message.stream, message.task, message.tuple);
    if (message.change) Object.assign(tup, message.change);
    if (message.state) lent.set(message.key, new Loan(message));
    const loan = message.key && lent.get(message.key);
    if (loan) tup[LOAN] = { loan, undo: message.undo, checked: Boolean(message.check), used: false, settled: false };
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
