/**
 * @import { Api } from './api.js'
 * @import { RunctlError } from './errors.js'
 */

import { errorOf } from './errors.js';
import { Slot } from './slot.js';
import { backoff, CALL_TIMEOUT_MS, sleep } from './timing.js';

const SILENCE_TIMEOUT_MS = 40_000; // the server sends a comment every 15 s
const POLL_READ_MS = 200;
const POLL_VISIBLE_MS = 1000;
const POLL_HIDDEN_MS = 10_000;
const REOPEN_MS = 200;

/** The session's event stream. It stays open while it has a {@link Slot}, and is otherwise polled. */
export class Stream {
  #api;
  #closed;
  #slot;
  #cursor = '';
  #suspended = false;
  #waiting = new AbortController();
  /** Ends the read in progress if it should not go on. */
  #review = () => {};

  /** @param {Api} api @param {AbortSignal} closed */
  constructor(api, closed) {
    this.#api = api;
    this.#closed = closed;
    this.#slot = new Slot(() => (this.#slot.held ? this.wake() : this.#review()));
    closed.addEventListener('abort', () => {
      this.#slot.release();
      this.wake();
    });

    /** @param {EventTarget | undefined} target @param {string[]} types @param {() => void} listener */
    const on = (target, types, listener) => types.forEach((type) => target?.addEventListener(type, listener, { signal: closed }));
    /** A page that runs no code cannot give up its slot when another asks. @param {boolean} suspended */
    const suspend = (suspended) => {
      this.#suspended = suspended;
      if (suspended) this.#slot.release();
      else this.claim();
      this.#review();
    };
    on(globalThis.window, ['pagehide'], () => suspend(true));
    on(globalThis.document, ['freeze'], () => suspend(true));
    on(globalThis.window, ['pageshow'], () => suspend(false));
    on(globalThis.document, ['resume'], () => suspend(false));
    on(globalThis.window, ['focus'], () => this.claim());
    on(globalThis.document, ['visibilitychange'], () => document.hidden || this.claim());
    on(globalThis.window, ['online'], () => this.wake());
    this.claim();
  }

  /** Makes this the session that was used last, whose stream stays open. */
  claim() {
    if (!this.#suspended && !this.#closed.aborted) this.#slot.claim();
  }

  /** Ends the wait before the next read. */
  wake() {
    this.#waiting.abort();
  }

  /**
   * Reads until the session is closed, going on from the last frame after every break.
   * @param {(frames: any[]) => void} onFrames
   * @param {(error: RunctlError) => void} onError
   */
  async follow(onFrames, onError) {
    for (let failures = 0; !this.#closed.aborted;) {
      try {
        if (!this.#suspended) {
          await this.#read((frames) => {
            failures = 0;
            onFrames(frames);
          });
        }
      } catch (cause) {
        failures++;
        onError(errorOf(cause));
      }
      if (this.#closed.aborted) return;
      const interval = this.#slot.held ? REOPEN_MS : globalThis.document?.hidden ? POLL_HIDDEN_MS : POLL_VISIBLE_MS;
      this.#waiting = new AbortController();
      await sleep(Math.max(interval, failures && backoff(failures)), this.#waiting.signal);
    }
  }

  /** Reads one response to its end or, with no slot, for long enough to catch up. @param {(frames: any[]) => void} onFrames */
  async #read(onFrames) {
    const reading = new AbortController();
    const stop = () => reading.abort();
    const timeOut = () => reading.abort(new Error('the stream is silent'));
    let silence = setTimeout(timeOut, CALL_TIMEOUT_MS);
    let [rest, started, caughtUp, enough] = ['', false, false, false];
    this.#review = () => {
      enough ||= this.#suspended || (!this.#slot.held && caughtUp && rest === '');
      if (enough) stop();
    };
    this.#closed.addEventListener('abort', stop);
    try {
      const headers = { Accept: 'text/event-stream', ...(this.#cursor && { 'Last-Event-ID': this.#cursor }) };
      const { body } = await this.#api.fetch('{session}/events', { headers, signal: reading.signal });
      const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
        clearTimeout(silence);
        silence = setTimeout(timeOut, SILENCE_TIMEOUT_MS);
        const blocks = (rest + chunk.value).split('\n\n');
        rest = blocks.pop() ?? '';
        const frames = blocks.flatMap((block) => this.#parse(block));
        if (frames.length > 0 && !started) {
          started = true;
          sleep(POLL_READ_MS, reading.signal).then(() => {
            caughtUp = true;
            this.#review();
          });
        }
        if (frames.length > 0) onFrames(frames);
        this.#review();
      }
      if (!started) throw new Error('the reply is not an event stream');
    } catch (error) {
      if (!enough) throw error;
    } finally {
      stop();
      clearTimeout(silence);
      this.#closed.removeEventListener('abort', stop);
    }
  }

  /** Returns a block's frame, if it is one, and moves the cursor past it. @param {string} block */
  #parse(block) {
    // Not a regular expression, whose idea of a line ends at a U+2028 in the text.
    const field = (/** @type {string} */ name) => block.split('\n').find((line) => line.startsWith(name))?.slice(name.length);
    const data = field('data: ');
    if (data === undefined) return [];
    const frame = JSON.parse(data);
    this.#cursor = field('id: ') ?? this.#cursor;
    return [frame];
  }
}
