/**
 * @import { Run, State } from '../../runctl.js'
 * @import { Api } from './api.js'
 */

import { runOfTurn } from './run.js';

/**
 * The conversation: the last attempt at each message. The stream gives every run from the one that was the
 * latest when it opened, and the server's list gives those before it, so none is missed or shown twice.
 */
export class Turns {
  #api;
  #firstStreamed;
  /** @type {Map<string, Run>} By message, oldest first. */
  #streamed = new Map();
  /** @type {Run[]} */
  #listed = [];
  /** @type {string | undefined} Leads to the next older page. It is empty at the start of the conversation. */
  #before;
  /** @type {Promise<void> | null} */
  #loading = null;

  /** @param {Api} api @param {string | null} firstStreamed The run with which the stream begins, if there was one. */
  constructor(api, firstStreamed) {
    this.#api = api;
    this.#firstStreamed = firstStreamed;
    this.#before = firstStreamed === null ? '' : undefined;
  }

  get all() {
    return [...this.#listed.filter(({ messageId }) => !this.#streamed.has(messageId ?? '')), ...this.#streamed.values()];
  }

  /** @returns {State['earlier']} */
  get earlier() {
    if (this.#before === undefined) return 'loading';
    return this.#before === '' ? 'none' : 'more';
  }

  /** Takes a run as the stream now has it. @param {Run} run */
  update(run) {
    if (run.messageId === null) return; // It was started by hand.
    if (this.#streamed.get(run.messageId)?.id !== run.id) this.#streamed.delete(run.messageId); // A new attempt goes last.
    this.#streamed.set(run.messageId, run);
  }

  /** Loads the next older page, or joins the load that is under way. */
  async load() {
    if (this.#before === '') return;
    this.#loading ??= this.#loadPage().finally(() => {
      this.#loading = null;
    });
    await this.#loading;
  }

  /** Does without the turns that are not loaded. */
  giveUp() {
    this.#before = '';
  }

  async #loadPage() {
    const query = this.#before ? `?before=${encodeURIComponent(this.#before)}` : '';
    const { turns, before } = await this.#api.call('GET', `{session}/turns${query}`);
    const known = new Set(this.#listed.map(({ messageId }) => messageId));
    const older = [];
    for (const turn of turns) {
      if (turn.run_id === this.#firstStreamed) break;
      if (!known.has(turn.message_id)) older.push(runOfTurn(turn));
    }
    this.#listed = [...older, ...this.#listed];
    this.#before = before;
  }
}
