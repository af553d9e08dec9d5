/**
 * @import { Session, State } from '../../runctl.js'
 * @import { Conversation } from './conversation.js'
 * @import { Words } from './words.js'
 */

import { cancellableRun } from '../client/session.js';
import { Composer, isComposing } from './composer.js';
import { button, element, setText } from './dom.js';
import { Log } from './log.js';
import { explain, fill } from './words.js';

/** A second Stop this soon after the first was meant for the same reply, and not for the next. */
const REPEATED_STOP_MS = 1500;

/** Draws a conversation, and turns what the user does into its calls. */
export class View {
  #root;
  #conversation;
  #words;
  #maxLength;
  #canRestart;
  #log;
  #composer;
  #stopButton;
  #restartButton;
  #status = element('p', { part: 'status' });
  #connection = element('p', { part: 'connection', role: 'status' });
  #notice = element('p', { part: 'notice', role: 'alert' });
  #stoppedAt = -Infinity;

  /**
   * @param {ShadowRoot} root
   * @param {Conversation} conversation
   * @param {{words: Words, maxLength: number, canRestart: boolean}} options
   * @param {AbortSignal} closed
   */
  constructor(root, conversation, { words, maxLength, canRestart }, closed) {
    this.#root = root;
    this.#conversation = conversation;
    this.#words = words;
    this.#maxLength = maxLength;
    this.#canRestart = canRestart;
    this.#log = new Log(words, {
      answer: (buttons, id, approved) => this.#act(buttons, (session) => session.resume(id, { approved }), words.lateAnswer),
      retry: (buttons, id) => this.#act(buttons, (session) => session.retry(id), words.lateRetry),
      withdraw: (buttons, id) => this.#act(buttons, (session) => session.withdraw(id), words.lateWithdraw),
      loadEarlier: () => this.#act([], (session) => session.loadEarlier()),
    }, closed);
    this.#composer = new Composer(words, () => this.#send());
    this.#stopButton = button('stop', words.stop, () => this.#stop());
    this.#stopButton.setAttribute('aria-keyshortcuts', 'Escape');
    this.#restartButton = button('new-chat', words.newChat, () => this.#restart());

    const frame = element('div', { class: 'frame' },
      this.#log.node,
      this.#notice,
      element('div', { class: 'bar' },
        element('div', {}, this.#status, this.#connection),
        element('div', {}, this.#stopButton, this.#restartButton)),
      element('div', { part: 'composer' }, this.#composer.input, this.#composer.sendButton),
      this.#log.speaker);
    frame.addEventListener('keydown', (event) => {
      if (event.key === 'Escape' && !event.repeat && !isComposing(event) && !this.#stopButton.hidden) this.#stop();
    });
    root.replaceChildren(frame);
  }

  render() {
    const { state } = this.#conversation;
    const isOpen = state.connection === 'open';
    this.#keepingFocus(() => {
      this.#root.host.setAttribute('data-status', isOpen ? state.status : state.connection);
      setText(this.#status, isOpen ? statusOf(state, this.#words) : '');
      setText(this.#connection, connectionOf(state, this.#words));
      this.#stopButton.hidden = !cancellableRun(state, state.queued[0]?.id);
      this.#restartButton.hidden = !this.#canRestart || state.turns.length + state.queued.length === 0;
      this.#log.render(state);
    });
  }

  /** Drops what the last user left. */
  reset() {
    this.#composer.clear();
    this.#notify('');
  }

  async #send() {
    const { text } = this.#composer;
    const { length } = [...text];
    if (length === 0) return;
    if (length > this.#maxLength) {
      this.#notify(fill(this.#words.tooLong, { max: this.#maxLength.toLocaleString(), length: length.toLocaleString() }));
      return;
    }
    this.#notify('');
    this.#composer.clear();
    this.#log.scroller.toEnd();
    try {
      await this.#conversation.send(text);
    } catch (error) {
      this.#composer.giveBack(text);
      this.#notify(`${explain(this.#words, error)} ${this.#words.notSent}`);
    }
  }

  #stop() {
    const isRepeat = performance.now() - this.#stoppedAt < REPEATED_STOP_MS;
    if (isRepeat) return;
    this.#stoppedAt = performance.now();
    this.#act([], (session) => session.cancel());
  }

  async #restart() {
    await this.#act([this.#restartButton], () => this.#conversation.restart());
    this.#restartButton.disabled = false;
  }

  /**
   * Makes a call, with its buttons locked from the first click unless it fails.
   * @param {HTMLButtonElement[]} buttons
   * @param {(session: Session) => Promise<boolean | void>} call
   * @param {string} [tooLate] What to say if it gives false.
   */
  async #act(buttons, call, tooLate = '') {
    const { session } = this.#conversation;
    if (!session) return;
    this.#notify('');
    this.#keepingFocus(() => setLocked(buttons, true));
    try {
      const wasInTime = await call(session);
      if (wasInTime === false) this.#notify(tooLate);
    } catch (error) {
      setLocked(buttons, false);
      if (session === this.#conversation.session) this.#notify(explain(this.#words, error));
    }
  }

  /** @param {string} text */
  #notify(text) {
    setText(this.#notice, text);
  }

  /** Moves the focus on if a change takes its button away. @param {() => void} change */
  #keepingFocus(change) {
    const focused = this.#root.activeElement;
    // After a tap, the focus in the message box would bring up a phone's keyboard.
    const next = focused?.matches(':focus-visible') ? this.#composer.input : this.#log.node;
    change();
    if (focused && (!focused.isConnected || focused.closest('[hidden], :disabled'))) next.focus({ preventScroll: true });
  }
}

/** @param {HTMLButtonElement[]} buttons @param {boolean} locked */
function setLocked(buttons, locked) {
  for (const node of buttons) node.disabled = locked;
}

/** @param {State} state @param {Words} words */
function statusOf({ status, activeRun }, words) {
  if (activeRun?.status === 'approval_required') return activeRun.pause?.approver === 'operator' ? '' : words.waitingForYou;
  return { idle: '', waiting: words.waiting, running: words.answering, paused: words.answering, cancelling: words.stopping }[status];
}

/** @param {State} state @param {Words} words */
function connectionOf({ connection, error }, words) {
  return { open: '', connecting: words.connecting, reconnecting: words.reconnecting, closed: explain(words, error) }[connection];
}
