// A window onto a drawing that may be much larger than the page.
import { percent } from '../format.js';
import { html, useLayoutEffect, useRef, useState } from '../view.js';

/** Below the first, text cannot be read, so only the user goes there. */
const [readable, largest, step] = [0.8, 2, 1.25];

/** @typedef {import('./layout.js').Spot} Spot */

/** It opens on a centre, at a scale that can be read. @param {{size: import('./layout.js').Size, centre: Spot, children: Children}} props */
export function Zoom({ size, centre, children }) {
  const viewport = useRef(/** @type {HTMLElement | null} */ (null));
  const middle = useRef(centre);
  const [room, setRoom] = useState(0);
  const [chosen, choose] = useState(0);
  const whole = Math.min(1, (room - 1) / size.width, (innerHeight * 0.75 - 1) / size.height);
  const scale = chosen || Math.max(readable, Math.min(1, (room - 1) / size.width));
  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (viewport.current);
    const sizes = new ResizeObserver(() => requestAnimationFrame(() => setRoom(element.offsetWidth)));
    setRoom(element.offsetWidth);
    sizes.observe(element);
    return () => sizes.disconnect();
  }, []);
  useLayoutEffect(() => void (middle.current = centre), [size]);
  useLayoutEffect(() => {
    const element = /** @type {HTMLElement} */ (viewport.current);
    element.scrollTo(middle.current.x * scale - element.clientWidth / 2, middle.current.y * scale - element.clientHeight / 2);
  }, [scale, size]);
  /** What is in the middle stays there. @param {number} wanted */
  const zoom = (wanted) => {
    const { scrollLeft, scrollTop, clientWidth, clientHeight } = /** @type {HTMLElement} */ (viewport.current);
    middle.current = { x: (scrollLeft + Math.min(clientWidth, size.width * scale) / 2) / scale, y: (scrollTop + clientHeight / 2) / scale };
    choose(Math.max(Math.min(whole, readable), Math.min(largest, wanted)));
  };
  /** A pinch on a touchpad comes as a wheel with Ctrl too. @param {WheelEvent} event */
  const wheel = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    zoom(scale * step ** Math.max(-1, Math.min(1, -event.deltaY / 50)));
  };
  /** @param {MouseEvent} event */
  const drag = ({ buttons, movementX, movementY }) => buttons === 1 && viewport.current?.scrollBy(-movementX, -movementY);
  return html`
    ${(whole < readable || chosen > 0) && html`
      <div class="zoom" role="group" aria-label="Zoom">
        <button aria-label="Zoom out" disabled=${scale <= whole} onClick=${() => zoom(scale / step)}>−</button>
        <button aria-label="Zoom in" disabled=${scale >= largest} onClick=${() => zoom(scale * step)}>+</button>
        <button onClick=${() => zoom(whole)}>Fit</button>
        <button onClick=${() => zoom(1)}>Full size</button>
        <output>${percent(scale)}</output>
      </div>`}
    <div class="viewport" ref=${viewport} onWheel=${wheel} onMouseMove=${drag}><div style=${{ width: `${size.width * scale}px` }}>${children}</div></div>`;
}
