// Templates. Every value that is put in one becomes text or an attribute, and never markup.
import htm from './lib/htm.js';
import { h } from './lib/preact.js';

/** A browser takes the focus from a button that it disables. So such a button is only marked, and ignores clicks. */
const ignored = { disabled: false, 'aria-disabled': true, onClick: (/** @type {Event} */ event) => event.preventDefault() };

export const html = htm.bind((type, props, ...children) => h(type, type === 'button' && props?.disabled ? { ...props, ...ignored } : props, ...children));
export { useEffect, useLayoutEffect, useMemo, useRef, useState } from './lib/hooks.js';
