/** @import { Words } from './words.js' */

import { button, element, setText } from './dom.js';

/** A message that no worker has yet. */
export class QueuedRow {
  #words;
  #text = element('p', { part: 'queued-text', dir: 'auto' });
  #label = element('span');
  #withdraw;

  /** @param {Words} words @param {(buttons: HTMLButtonElement[]) => void} withdraw */
  constructor(words, withdraw) {
    this.#words = words;
    this.#withdraw = button('withdraw', words.withdraw, () => withdraw([this.#withdraw]));
    this.node = element('div', { part: 'queued' }, this.#text, element('div', { class: 'outcome' }, this.#label, this.#withdraw));
  }

  /** @param {string} text @param {'sending' | 'queued'} state */
  render(text, state) {
    this.node.dataset.state = state;
    setText(this.#text, text);
    setText(this.#label, this.#words[state]);
    this.#withdraw.hidden = state === 'sending';
    this.#withdraw.setAttribute('aria-label', `${this.#words.withdraw}: ${text.slice(0, 80)}`);
  }
}
