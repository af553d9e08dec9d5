import { randomId } from './id.js';

const MAX_STREAMS = 3; // of the six connections that a browser makes to an HTTP/1.1 host

/**
 * The right to keep a stream open, which the MAX_STREAMS sessions that claimed it last have, among
 * all tabs of the origin. Tabs tell each other only when they claim and release. If one crashes, its
 * claim makes another poll until that is next used, and so can never hold it up.
 */
export class Slot {
  #id = randomId();
  #claimedAt = 0;
  /** @type {Map<string, number>} When each of the others claimed. */
  #others = new Map();
  /** @type {BroadcastChannel | null} Unlike Web Locks, this exists on a plain HTTP page. */
  #channel = null;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  get held() {
    const later = [...this.#others].filter(([id, at]) => at > this.#claimedAt || (at === this.#claimedAt && id > this.#id));
    return this.#channel !== null && later.length < MAX_STREAMS;
  }

  claim() {
    this.#change(() => {
      this.#channel ??= new BroadcastChannel('runctl.streams');
      this.#channel.onmessage = ({ data: { id, at } }) => this.#change(() => (at ? this.#others.set(id, at) : this.#others.delete(id)));
      this.#claimedAt = Math.max(Date.now(), ...[...this.#others.values()].map((at) => at + 1));
      this.#channel.postMessage({ id: this.#id, at: this.#claimedAt });
    });
  }

  release() {
    this.#channel?.postMessage({ id: this.#id, at: 0 });
    this.#channel?.close();
    this.#channel = null;
    this.#others.clear();
  }

  /** @param {() => unknown} change */
  #change(change) {
    const before = this.held;
    change();
    if (this.held !== before) this.#onChange();
  }
}
