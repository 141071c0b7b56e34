// Hooks that keep a page's data fresh.
import { lines, messageOf, parseExactly, Refusal, request, topologyPath } from './api.js';
import { clock } from './format.js';
import { useEffect, useState } from './view.js';

const answerLimit = 8000;

/**
 * Asks again and again while the page is in view. The last answer is kept through trouble, unless its subject is gone.
 * @template T
 * @param {string | false} path
 * @param {{every?: number, exact?: boolean}} [options] `exact` is for answers with users' data.
 * @returns {{data?: T, error?: unknown, at?: number, refresh: () => void}}
 */
export function usePoll(path, { every = 2000, exact = false } = {}) {
  const [state, setState] = useState(/** @type {{data?: T, error?: unknown, at?: number}} */ ({}));
  const [turn, setTurn] = useState(0);
  useEffect(() => {
    if (!path) return;
    const ended = new AbortController();
    let timer = 0;
    const ask = async () => {
      try {
        if (document.hidden) await new Promise((shown) => document.addEventListener('visibilitychange', shown, { once: true }));
        const text = await (await request(path, { signal: AbortSignal.any([ended.signal, AbortSignal.timeout(answerLimit)]) })).text();
        setState({ data: exact ? parseExactly(text) : JSON.parse(text), at: Date.now() });
      } catch (error) {
        if (!ended.signal.aborted) setState((last) => (error instanceof Refusal && error.status < 500 ? { error } : { ...last, error }));
      }
      if (!ended.signal.aborted) timer = window.setTimeout(ask, every);
    };
    ask();
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [path, turn]);
  return { ...state, refresh: () => setTurn((n) => n + 1) };
}

/** @param {Session} session */
export const seesStatus = ({ role, local }) => role !== 'metrics' && !local;

/**
 * A status lists every task, so a large topology's is asked for seldom. One that cannot be renewed is dropped, since its warnings may be over.
 * @param {Overview | undefined} topology @param {Session} session @returns {Status | undefined}
 */
export function useStatus(topology, session) {
  const { data, error } = usePoll(Boolean(topology) && seesStatus(session) && topologyPath(topology?.name ?? ''), { every: topology && topology.tasks > 200 ? 10000 : 2000 });
  return error ? undefined : data;
}

/**
 * Folds a stream's lines into a value. Each new `source` starts afresh; none stops it, and keeps the value.
 * @template Line, T
 * @param {{path: string} | undefined} source
 * @param {T} empty
 * @param {(value: T, lines: Line[]) => T} fold
 */
export function useStream(source, empty, fold) {
  const [value, setValue] = useState(empty);
  const [open, setOpen] = useState(false);
  const [trouble, setTrouble] = useState('');
  useEffect(() => {
    setOpen(false);
    if (!source) return;
    const ended = new AbortController();
    let folded = empty;
    const painter = window.setInterval(() => setValue(folded), 250);
    setTrouble('');
    (async () => {
      let why = 'The stream has ended.';
      try {
        for await (const some of lines(source.path, ended.signal)) {
          setOpen(true);
          folded = fold(folded, some);
        }
      } catch (error) {
        why = error instanceof Refusal ? error.message : `The stream broke off at ${clock(Date.now())}, when the node did not answer.`;
      }
      if (ended.signal.aborted) return;
      setTrouble(why);
      setOpen(false);
    })();
    return () => {
      ended.abort();
      clearInterval(painter);
    };
  }, [source]);
  return { value, open, trouble };
}

/** Runs what a user asked for, and keeps how it ended. That the node did not answer is kept only until it does. */
export function useTask() {
  const [state, setState] = useState(/** @type {{busy?: boolean, said?: string, trouble?: string}} */ ({}));
  /** @param {() => Promise<string | void>} task */
  const run = async (task) => {
    setState({ busy: true });
    try {
      setState({ said: (await task()) ?? '' });
    } catch (error) {
      const failed = { trouble: messageOf(error) };
      setState(failed);
      if (!(error instanceof Refusal)) addEventListener('answered', () => setState((last) => (last === failed ? {} : last)), { once: true });
    }
  };
  return { ...state, run };
}
