/** @import { Grant, Message, Options, Session, State } from '../../runctl.js' */

import { connect } from '../../runctl.js';
import { errorOf, RunctlError } from '../client/errors.js';
import { randomId } from '../client/id.js';
import { Serial } from '../client/serial.js';
import { FIRST_STATE } from '../client/session.js';
import { CALL_TIMEOUT_MS, RETRY_SECONDS, retryUntil, within } from '../client/timing.js';
import { TokenRoute } from '../client/token-route.js';

/** @type {State} */
const NO_SESSION = { ...FIRST_STATE, connection: 'open', earlier: 'none' };

/**
 * Whichever session the site says is this user's, which may be none until their first message.
 * It fires `change` when its state changes, and `replace` when the site takes the session away.
 */
export class Conversation extends EventTarget {
  #options;
  #closed;
  #route;
  /** @type {{id: string, session: Session} | null} */
  #current = null;
  /** The state while there is no session. */
  #state = FIRST_STATE;
  /** @type {Set<Message>} Messages that wait for a session. */
  #unsent = new Set();
  #requests = new Serial();
  #actions = new Serial();
  #refreshing = false;

  /** @param {Options & {agent?: string}} options @param {AbortSignal} closed */
  constructor(options, closed) {
    super();
    this.#options = options;
    this.#closed = closed;
    this.#route = new TokenRoute(options);
    closed.addEventListener('abort', () => this.#leave());
  }

  get session() {
    return this.#current?.session ?? null;
  }

  /** @returns {State} */
  get state() {
    const state = this.session?.state ?? this.#state;
    return { ...state, pending: [...state.pending, ...this.#unsent] };
  }

  /** Asks the site which session is this user's, until it answers. */
  async refresh() {
    if (this.#refreshing) return;
    this.#refreshing = true;
    await retryUntil(Infinity, this.#closed, () => this.#request({})).catch(() => {}); // The state has the error.
    this.#refreshing = false;
  }

  /** Sends a message after the earlier ones, in a new session if there is none. @param {string} text */
  async send(text) {
    const message = { id: randomId(), text, attachments: [] };
    const deadline = retryDeadline();
    this.#unsent.add(message);
    this.#changed();
    let session;
    try {
      session = await this.#actions.run(() => this.session ?? this.#create(deadline));
    } finally {
      this.#unsent.delete(message);
      this.#changed();
    }
    await session.send(text, { agent: this.#options.agent });
  }

  /** Ends all work in the session, and has the site forget it. */
  restart() {
    return this.#actions.run(async () => {
      if (!this.#current) return;
      const { id, session } = this.#current;
      await session.cancelAll();
      await retryUntil(retryDeadline(), this.#closed, () => this.#request({ forget: id }));
      if (this.#current?.id === id) throw new RunctlError('The site has kept the session.', 'invalid_token_reply', 400);
    });
  }

  /** @param {number} deadline */
  async #create(deadline) {
    await retryUntil(deadline, this.#closed, () => this.#request(this.#options.sessionId ? {} : { create: true }));
    if (!this.session) throw new RunctlError('The site has made no session.', 'invalid_token_reply', 400);
    return this.session;
  }

  /**
   * Calls the token route, and follows the session that it names. Calls go one at a time, so that a
   * late reply cannot undo a newer one.
   * @param {{create?: true, forget?: string}} fields
   */
  #request(fields) {
    return this.#requests.run(async () => {
      const before = this.#current;
      try {
        const grant = await within(CALL_TIMEOUT_MS, this.#closed, (signal) => this.#route.post(fields, signal));
        this.#follow(grant);
        return grant;
      } catch (cause) {
        const error = errorOf(cause);
        // The site's limit on new visitors will not pass while the user waits.
        if (fields.create && error.status === 429) throw new RunctlError(error.message, 'too_many_sessions', 429);
        this.#fail(error);
        throw error;
      } finally {
        if (before && before !== this.#current && !fields.forget) this.dispatchEvent(new Event('replace'));
        this.#changed();
      }
    });
  }

  /** @param {Grant | null} grant */
  #follow(grant) {
    const id = this.#options.sessionId ?? grant?.session_id;
    if (grant && id === this.#current?.id) return;
    this.#leave();
    this.#state = NO_SESSION;
    if (!grant) return;
    if (!id) throw new RunctlError('The reply names no session.', 'invalid_token_reply', 400);

    const unused = [grant];
    const session = connect({ sessionId: id, getToken: async () => unused.pop() ?? this.#renew(id) });
    this.#current = { id, session };
    this.#watch(session);
  }

  /** @param {string} id The session that needs a new token. */
  async #renew(id) {
    const grant = await this.#request({});
    if (!grant || this.#current?.id !== id) throw new RunctlError('The session has changed.', 'closed');
    return grant;
  }

  /** @param {Session} session */
  #watch(session) {
    let wasOpen = false;
    session.subscribe(({ connection, error }) => {
      if (session !== this.session) return;
      wasOpen ||= connection === 'open';
      if (connection === 'closed') {
        this.#leave();
        this.#state = { ...NO_SESSION, connection, error };
        // It may have been erased or swept. One that never opened would only be refused again.
        if (wasOpen) this.refresh();
      }
      this.#changed();
    });
  }

  /** @param {RunctlError} error That of the token route. */
  #fail(error) {
    if (error.status === 401 || error.status === 403) this.#leave();
    this.#state = { ...NO_SESSION, connection: error.temporary ? 'reconnecting' : 'closed', error };
  }

  #leave() {
    const { session } = this;
    this.#current = null;
    session?.close();
  }

  #changed() {
    this.dispatchEvent(new Event('change'));
  }
}

function retryDeadline() {
  return performance.now() + RETRY_SECONDS * 1000;
}
