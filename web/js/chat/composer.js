/** @import { Words } from './words.js' */

import { button, element } from './dom.js';

/** Safari ends a composition before the key that ended it, which then has only this code to tell it by. */
const IME_KEY_CODE = 229;

/** Whether a key belongs to an input method, as when Enter chooses a Japanese word. @param {KeyboardEvent} event */
export function isComposing(event) {
  return event.isComposing || event.keyCode === IME_KEY_CODE;
}

/** The box in which the user writes. */
export class Composer {
  /** The start of the box's text that is messages which came back. */
  #returned = '';

  /** @param {Words} words @param {() => void} onSend */
  constructor(words, onSend) {
    this.input = element('textarea', {
      part: 'input', rows: '1', enterkeyhint: 'send', 'aria-label': words.message, placeholder: words.placeholder,
    });
    this.sendButton = button('send', words.send, onSend);
    this.input.addEventListener('keydown', (event) => {
      if (event.key !== 'Enter' || event.shiftKey || isComposing(event)) return;
      event.preventDefault();
      onSend();
    });
  }

  get text() {
    return this.input.value.trim();
  }

  clear() {
    this.input.value = '';
    this.#returned = '';
  }

  /** Puts a message back, after those that came back before it and before any draft. @param {string} text */
  giveBack(text) {
    const { value } = this.input;
    const earlier = value.startsWith(this.#returned) ? this.#returned : '';
    const draft = value.slice(earlier.length).replace(/^\n/, '');
    this.#returned = earlier ? `${earlier}\n${text}` : text;
    this.input.value = draft ? `${this.#returned}\n${draft}` : this.#returned;
  }
}
