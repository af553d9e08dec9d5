/**
 * <runctl-chat>, a whole chat on top of runctl.js. docs/browsers.md is the manual. MIT licence.
 *
 *     <script type="module" src="runctl-chat.js"></script>
 *     <runctl-chat token-url="/token"></runctl-chat>
 */

import { Conversation } from './js/chat/conversation.js';
import { styles } from './js/chat/styles.js';
import { View } from './js/chat/view.js';
import { wordsOf } from './js/chat/words.js';

export class RunctlChat extends HTMLElement {
  #root = this.attachShadow({ mode: 'open' });
  /** @type {AbortController | null} Ends the chat that is shown. */
  #shown = null;
  /** @type {AbortController | null} Ends the element's listeners on the page. */
  #connected = null;

  connectedCallback() {
    if (!this.getAttribute('token-url')) throw new TypeError('runctl: <runctl-chat> needs token-url');
    this.#root.adoptedStyleSheets = [styles];
    this.#connected = new AbortController();
    const { signal } = this.#connected;
    // The back button must not bring a chat back for whoever uses the browser after a logout.
    window.addEventListener('pagehide', () => this.#hide(), { signal });
    window.addEventListener('pageshow', () => this.#show(), { signal });
    this.#show();
  }

  disconnectedCallback() {
    this.#connected?.abort();
    this.#hide();
  }

  #show() {
    if (this.#shown) return;
    this.#shown = new AbortController();
    const { signal } = this.#shown;
    const attribute = (/** @type {string} */ name) => this.getAttribute(name) || undefined;
    const conversation = new Conversation({
      tokenUrl: attribute('token-url'),
      nonceUrl: attribute('nonce-url'),
      sessionId: attribute('session-id'),
      workspace: attribute('workspace'),
      agent: attribute('agent'),
    }, signal);
    const view = new View(this.#root, conversation, {
      words: wordsOf(attribute('words')),
      maxLength: Number(attribute('max-length')) || Infinity,
      canRestart: !attribute('session-id'),
    }, signal);

    conversation.addEventListener('change', () => view.render(), { signal });
    conversation.addEventListener('replace', () => view.reset(), { signal });
    // Someone may have logged in or out in another tab.
    window.addEventListener('focus', () => conversation.refresh(), { signal });
    document.addEventListener('visibilitychange', () => document.hidden || conversation.refresh(), { signal });
    window.addEventListener('beforeunload', (event) => conversation.state.pending.length > 0 && event.preventDefault(), { signal });
    view.render();
    conversation.refresh();
  }

  #hide() {
    this.#shown?.abort();
    this.#shown = null;
    this.#root.replaceChildren();
  }
}

// A page may load both the server's copy and its own.
if (!customElements.get('runctl-chat')) customElements.define('runctl-chat', RunctlChat);
