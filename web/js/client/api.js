/** @import { Grant, Options } from '../../runctl.js' */

import { refusalOf, RunctlError } from './errors.js';
import { CALL_TIMEOUT_MS, RETRY_SECONDS, retryUntil, within } from './timing.js';
import { TokenRoute } from './token-route.js';

/** The server's routes, with a token that is renewed when it is refused. */
export class Api {
  #options;
  #closed;
  #tokenRoute;
  /** @type {Promise<Grant> | null} */
  #grant = null;

  /** @param {Options} options @param {AbortSignal} closed */
  constructor(options, closed) {
    this.#options = options;
    this.#closed = closed;
    this.#tokenRoute = new TokenRoute(options);
  }

  /**
   * Makes a call that is safe to repeat, until it works, is refused for good, or runs out of time.
   * @param {string} method
   * @param {string} path Under /v1/, where `{session}` is the session's own path.
   * @param {{body?: string, key?: string, since?: number}} [options]
   * @returns {Promise<any>}
   */
  call(method, path, { body, key, since = performance.now() } = {}) {
    const headers = { ...(body && { 'Content-Type': 'application/json' }), ...(key && { 'Idempotency-Key': key }) };
    const deadline = since + (this.#options.retrySeconds ?? RETRY_SECONDS) * 1000;
    return retryUntil(deadline, this.#closed, () => within(CALL_TIMEOUT_MS, this.#closed, async (signal) => {
      const response = await this.fetch(path, { method, headers, body, signal });
      return response.status === 204 ? null : response.json();
    }));
  }

  /**
   * Returns a response that is no refusal.
   * @param {string} path
   * @param {RequestInit} init
   * @returns {Promise<Response>}
   */
  async fetch(path, init, mayRenew = true) {
    this.#grant ??= this.#newGrant();
    const granted = this.#grant;
    const forget = () => {
      if (this.#grant === granted) this.#grant = null;
    };
    const grant = await granted.catch((error) => {
      forget();
      throw error;
    });
    const base = (this.#options.url ?? grant.url ?? new URL('../..', import.meta.url).href).replace(/\/+$/, '');
    const session = `sessions/${encodeURIComponent(this.#options.sessionId ?? grant.session_id ?? '')}`;
    // Runctl-Key leaves Authorization to a host that strips it, or that asks for a login of its own.
    const response = await fetch(`${base}/v1/${path.replace('{session}', session)}`, {
      ...init, cache: 'no-store', headers: { ...init.headers, 'Runctl-Key': grant.token },
    });
    if (response.ok) return response;
    const refusal = await refusalOf(response);
    if (response.status !== 401 || !mayRenew) throw refusal;
    forget();
    return this.fetch(path, init, false);
  }

  #newGrant() {
    const { getToken, sessionId } = this.#options;
    return within(CALL_TIMEOUT_MS, this.#closed, async (signal) => {
      const grant = await (getToken ? getToken(signal) : this.#tokenRoute.post({}, signal));
      if (typeof grant?.token === 'string' && (sessionId ?? grant.session_id)) return grant;
      throw new RunctlError('The reply has no token, or no session is named.', 'invalid_token_reply', 400);
    });
  }
}
