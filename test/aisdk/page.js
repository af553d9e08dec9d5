// The SDK's chat as useChat makes it, less React, with the lines of docs/ai-sdk.md.

import { EventEmitter, once } from 'node:events';
import { readFileSync } from 'node:fs';
import { AbstractChat } from 'ai';

const manual = readFileSync(new URL('../../docs/ai-sdk.md', import.meta.url), 'utf8');
const lines = manual.match(/```js\n(.*?)```/s)[1].replace("'ai'", JSON.stringify(import.meta.resolve('ai')));
const { chatOptions, loadHistory, catchUp, cancelReply } = await import(`data:text/javascript,${encodeURIComponent(lines)}`);

class State extends EventEmitter {
  #status = 'ready';
  error = undefined;
  snapshot = (value) => structuredClone(value);

  constructor(messages) {
    super();
    this.messages = messages;
  }

  get status() {
    return this.#status;
  }

  set status(status) {
    this.#status = status;
    this.emit('change');
  }

  pushMessage(message) {
    this.replaceMessage(this.messages.length, message);
  }

  popMessage() {
    this.messages = this.messages.slice(0, -1);
  }

  replaceMessage(index, message) {
    this.messages = this.messages.toSpliced(index, 1, this.snapshot(message));
    this.emit('change');
  }
}

export class Page extends AbstractChat {
  #session;

  constructor(session, history = [], options = {}) {
    super({ ...chatOptions(session), ...options, state: new State(structuredClone(history)) });
    this.#session = session;
  }

  /** A page that has read its history, and has yet to catch up. */
  static async load(session, options) {
    return new Page(session, await loadHistory(session), options);
  }

  catchUp() {
    return catchUp(this);
  }

  /** The part that waits for the user's answer. */
  get question() {
    return this.lastMessage.parts.find(({ state }) => state === 'approval-requested');
  }

  /** Each message as one line: the text of its text parts, and the type and state of the others. */
  get lines() {
    const show = ({ type, state, text }) => (type === 'text' ? text : `[${[type, state].join(' ').trim()}]`);
    return this.messages.map(({ parts }) => parts.filter(({ type }) => type !== 'step-start').map(show).join(''));
  }

  async until(condition) {
    while (!condition()) await once(this.state, 'change', { signal: AbortSignal.timeout(30_000) });
  }

  cancel() {
    return cancelReply(this.#session, this.lastMessage);
  }
}
