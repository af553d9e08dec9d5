/** @import { Grant, Options } from '../../runctl.js' */

import { refusalOf, RunctlError } from './errors.js';

const NONCE = 'X-WP-Nonce';

/** The site's route that gives out tokens, with the nonce that WordPress asks for. */
export class TokenRoute {
  #options;
  #headers;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    this.#headers = new Headers({ 'Content-Type': 'application/json', ...options.headers });
  }

  /**
   * @param {object} fields Sent with the session's id and workspace.
   * @param {AbortSignal} signal
   * @returns {Promise<Grant | null>} Null if the site has no session for this user.
   */
  async post(fields, signal) {
    try {
      return await this.#post(fields, signal);
    } catch (error) {
      const isStale = error instanceof RunctlError && error.code === 'rest_cookie_invalid_nonce';
      if (!isStale || !this.#options.nonceUrl) throw error;
      this.#headers.delete(NONCE);
      return this.#post(fields, signal);
    }
  }

  /** @type {TokenRoute['post']} */
  async #post(fields, signal) {
    const { tokenUrl = '', nonceUrl, sessionId, workspace } = this.#options;
    const headers = new Headers(this.#headers);
    // It is fetched each time, since WordPress takes a user who sends none for a visitor, and refuses nothing.
    if (nonceUrl && !headers.has(NONCE)) {
      const nonce = await fetchNonce(nonceUrl, signal);
      if (nonce) headers.set(NONCE, nonce);
    }
    const body = JSON.stringify({ session_id: sessionId, workspace, ...fields });
    const response = await fetch(tokenUrl, { method: 'POST', headers, body, signal });
    if (!response.ok) throw await refusalOf(response);
    return response.status === 204 ? null : response.json();
  }
}

/** It is empty if nobody is logged in, which WordPress's own route says with a 400. @param {string} url @param {AbortSignal} signal */
async function fetchNonce(url, signal) {
  const response = await fetch(url, { cache: 'no-store', signal });
  if (response.status === 204 || response.status === 400) return '';
  if (!response.ok) throw await refusalOf(response);
  const nonce = (await response.text()).trim();
  if (!/^[!-~]*$/.test(nonce)) throw new RunctlError('The reply of nonceUrl is not a nonce.', 'invalid_nonce_reply', 400);
  return nonce;
}
