// Helps with reading a list that keeps changing.
import { html, useEffect, useRef, useState } from '../view.js';

/**
 * Keeps a list as it is while the pointer or the keyboard's focus is in it, or it is scrolled from its top.
 * @template T @param {T[]} latest
 */
export function useSteady(latest) {
  const [reasons, setReasons] = useState({ pointer: false, focus: false, scrolled: false });
  const shown = useRef(latest);
  const held = Object.values(reasons).includes(true) && shown.current.length > 0 && latest.length > 0;
  if (!held) shown.current = latest;
  /** @param {Partial<typeof reasons>} changed */
  const note = (changed) => setReasons((last) => ({ ...last, ...changed }));
  const handlers = {
    onPointerEnter: () => note({ pointer: true }),
    onPointerLeave: () => note({ pointer: false }),
    onFocusIn: (/** @type {{target: Element}} */ { target }) => note({ focus: target.matches(':focus-visible') }),
    onFocusOut: () => note({ focus: false }),
    onScroll: (/** @type {{target: Element}} */ { target }) => note({ scrolled: target.scrollTop > 0 }),
  };
  return { shown: shown.current, held, handlers };
}

/** @param {{value: unknown, label?: string}} props */
export function CopyButton({ value, label = 'Copy' }) {
  const [said, say] = useState('');
  useEffect(() => {
    const timer = said ? window.setTimeout(() => say(''), 2000) : 0;
    return () => clearTimeout(timer);
  }, [said]);
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(JSON.stringify(value));
      say('Copied');
    } catch {
      say('The browser refuses');
    }
  };
  return html`<button class="plain" title="Copy as JSON" aria-live="polite" onClick=${copy}>${said || label}</button>`;
}
