/**
 * @import { Message } from '../../runctl.js'
 * @import { Api } from './api.js'
 * @import { Summary } from './session.js'
 */

import { backoff, sleep } from './timing.js';

/** The messages that wait or have failed. The stream only names the first and counts the second, so they are fetched. */
export class Lists {
  #api;
  #closed;
  #onChange;
  /** @type {Summary | null} */
  #summary = null;
  /** @type {Map<string, Message>} By id. */
  #waiting = new Map();
  /** @type {Message[]} */
  #failed = [];
  #failedIsStale = false;
  #fetching = false;

  /** @param {Api} api @param {AbortSignal} closed @param {() => void} onChange */
  constructor(api, closed, onChange) {
    this.#api = api;
    this.#closed = closed;
    this.#onChange = onChange;
  }

  get failed() {
    return this.#failed;
  }

  /** Returns a waiting message, once its contents are known. @param {string} id */
  waiting(id) {
    return this.#waiting.get(id);
  }

  /** Takes a message that this page has queued, which then needs no fetch. @param {Message} message */
  add(message) {
    this.#waiting.set(message.id, message);
  }

  /** @param {Summary} summary @param {string[]} sentIds Messages that the stream has yet to show. */
  update(summary, sentIds) {
    // One message may have left the failed ones as another joined them, so the count says too little.
    this.#failedIsStale ||= JSON.stringify(summary) !== JSON.stringify(this.#summary);
    this.#summary = summary;
    const needed = new Set([...summary.queued_ids, ...sentIds]);
    for (const id of this.#waiting.keys()) {
      if (!needed.has(id)) this.#waiting.delete(id);
    }
  }

  /** Fetches until the lists fit the latest summary. */
  async catchUp() {
    if (this.#fetching) return;
    this.#fetching = true;
    /** @type {Summary | null} */
    let fitted = null;
    while (this.#summary !== null && this.#summary !== fitted && !this.#closed.aborted) {
      /** @type {Summary} */
      const summary = this.#summary;
      try {
        await this.#fit(summary);
        fitted = summary;
      } catch {
        await sleep(backoff(Infinity), this.#closed);
      }
    }
    this.#fetching = false;
  }

  /** Returns a list as the server has it now. @param {'waiting' | 'failed'} state @returns {Promise<Message[]>} */
  async fetch(state) {
    const { messages } = await this.#api.call('GET', `{session}/messages?state=${state}`);
    return messages.map((/** @type {any} */ { queued_message_id: id, message: text, attachments, reason, retry_by: retryBy }) => (
      { id, text, attachments, reason, retryBy }
    ));
  }

  /** @param {Summary} summary */
  async #fit(summary) {
    const failedWasStale = this.#failedIsStale;
    this.#failedIsStale = false;
    try {
      if (summary.queued_ids.some((id) => !this.#waiting.has(id))) {
        for (const message of await this.fetch('waiting')) this.add(message);
      }
      if (failedWasStale) this.#failed = summary.failed > 0 ? await this.fetch('failed') : [];
    } catch (error) {
      this.#failedIsStale ||= failedWasStale;
      throw error;
    }
    this.#onChange();
  }
}
