/**
 * runctl's client for browsers: one chat session, kept up to date from its event stream.
 * docs/browsers.md is the manual. MIT licence.
 *
 *     const session = connect({ sessionId: 'chat-1', tokenUrl: '/token' });
 *     session.subscribe((state) => render(state));
 *     await session.send('Hello');
 */

/**
 * @typedef {object} Options
 * @property {string} [sessionId] By default, the `session_id` that comes with the token.
 * @property {string} [tokenUrl] Answers a POST of `{session_id, workspace}` with a {@link Grant}.
 * @property {Record<string, string>} [headers] Sent to `tokenUrl`, such as `X-WP-Nonce`.
 * @property {string} [nonceUrl] Answers a GET with a new `X-WP-Nonce`, when `headers` has none or it is refused.
 * @property {string} [workspace] Sent to `tokenUrl`.
 * @property {(signal: AbortSignal) => Promise<Grant>} [getToken] Gets a new token, in place of `tokenUrl`.
 * @property {string} [url] The server. By default, the `url` that comes with the token, or else where this file is.
 * @property {number} [retrySeconds] How long a call is tried before it is given up. By default 30.
 *
 * @typedef {{token: string, url?: string, session_id?: string}} Grant
 *
 * @typedef {object} State A snapshot, which is never changed afterwards.
 * @property {'connecting' | 'open' | 'reconnecting' | 'closed'} connection
 * @property {RunctlError | null} error Why the connection is not open.
 * @property {'idle' | 'waiting' | 'running' | 'paused' | 'cancelling'} status `waiting` is for a worker.
 * @property {Run | null} activeRun
 * @property {Run[]} runs Those that this page has seen, oldest first, up to 100.
 * @property {Run[]} turns The conversation, oldest first: the last attempt at each message.
 * @property {'loading' | 'more' | 'none'} earlier Whether there are turns before those, for `loadEarlier()`.
 * @property {Message[]} pending This page's messages on their way to the queue. Their ids are the page's own.
 * @property {Message[]} queued The first 100 messages that wait.
 * @property {Message[]} failed
 *
 * @typedef {object} Run
 * @property {string} id
 * @property {string} status
 * @property {string | null} messageId The message that a job answers.
 * @property {string} message That message's text.
 * @property {number} attempt
 * @property {string} reply Its `delta` events, joined.
 * @property {Tool[]} tools Those that it has called, in order.
 * @property {Pause | null} pause What it waits to have answered.
 * @property {boolean} willRetry It has ended, and its message went back to the queue.
 * @property {boolean} truncated It is an earlier turn that was too large to be loaded whole.
 *
 * @typedef {{id: string, name: string, label?: string, input: any, result: any}} Tool `result` is null until there is one.
 *
 * @typedef {{id: string, request: Record<string, any>, approver: 'owner' | 'operator'}} Pause
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {string} text
 * @property {unknown[]} attachments
 * @property {string} [reason] Why it failed.
 * @property {'owner' | 'operator'} [retryBy] Who may retry it, if it failed.
 *
 * @typedef {object} RunEvent
 * @property {string} run_id
 * @property {string} id
 * @property {string} type
 * @property {string} message
 * @property {Record<string, any>} metadata
 * @property {string} created_at
 */

import { RunctlError } from './js/client/errors.js';
import { Session } from './js/client/session.js';

export { RunctlError, Session };

/**
 * Follows a session until it is closed.
 * @param {Options} options
 */
export function connect(options) {
  return new Session(options);
}
