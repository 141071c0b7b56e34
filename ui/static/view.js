// Templates. Every value that is put in one becomes text or an attribute, and never markup.
import htm from './lib/htm.js';
import { h } from './lib/preact.js';

export const html = htm.bind(h);
export { useEffect, useLayoutEffect, useMemo, useRef, useState } from './lib/hooks.js';
