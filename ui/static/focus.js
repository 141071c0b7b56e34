// Keeps the keyboard's place when the element that has the focus is removed.

/** The focus goes to the nearest element around the one that has gone, so the next Tab goes on from there. */
export function keepFocus() {
  /** @type {HTMLElement[]} */
  let path = [];
  addEventListener('focusin', (event) => (path = /** @type {HTMLElement[]} */ (event.composedPath())));
  new MutationObserver(() => {
    if (document.activeElement !== document.body || !path[0] || path[0].isConnected) return;
    const around = path.find((element) => element.isConnected && element !== document.body && document.body.contains(element)) ?? document.querySelector('main');
    if (around && !around.hasAttribute('tabindex')) around.tabIndex = -1;
    around?.focus({ preventScroll: true });
  }).observe(document.body, { childList: true, subtree: true });
}
