/** How far from the end still counts as the end, for zoomed pages whose positions are not whole. */
const SLACK_PX = 4;

/** Keeps a log at its end while the reader is there, and otherwise keeps what they read in its place. */
export class Scroller {
  #log;
  #height = 0;
  #contentHeight = 0;

  /** @param {HTMLElement} log @param {AbortSignal} closed */
  constructor(log, closed) {
    this.#log = log;
    // A taller message box or a narrower window hides the end, which must not count as the reader scrolling up.
    const observer = new ResizeObserver(() => {
      if (this.#isAtEnd(this.#height, this.#contentHeight)) this.toEnd();
      this.#height = log.clientHeight;
      this.#contentHeight = log.scrollHeight;
    });
    observer.observe(log);
    closed.addEventListener('abort', () => observer.disconnect());
  }

  toEnd() {
    this.#log.scrollTop = this.#log.scrollHeight;
  }

  /** @param {Element | null} anchor What must not move, if turns are added above it. @param {() => void} change */
  around(anchor, change) {
    const wasAtEnd = this.#isAtEnd(Math.max(this.#height, this.#log.clientHeight), this.#log.scrollHeight);
    const top = anchor?.getBoundingClientRect().top ?? 0;
    change();
    this.#contentHeight = this.#log.scrollHeight;
    if (wasAtEnd) this.toEnd();
    else if (anchor?.isConnected) this.#log.scrollTop += anchor.getBoundingClientRect().top - top;
  }

  /** @param {number} height @param {number} contentHeight */
  #isAtEnd(height, contentHeight) {
    return contentHeight - this.#log.scrollTop - height < SLACK_PX;
  }
}
