/**
 * @import { Message, Pause, Run, State, Tool } from '../../runctl.js'
 * @import { Words } from './words.js'
 *
 * @typedef {object} Actions Each keeps its buttons locked, unless its call fails.
 * @property {(buttons: HTMLButtonElement[], pauseId: string, approved: boolean) => void} answer
 * @property {(buttons: HTMLButtonElement[], messageId: string) => void} retry
 */

import { button, element, patch, setText } from './dom.js';
import { markdown } from './markdown.js';
import { fill } from './words.js';

/** One message, with the tools, the reply, the approval and the outcome of its last attempt. */
export class TurnRow {
  #words;
  #actions;
  #message = element('p', { part: 'message', dir: 'auto' });
  #tools = element('div', { class: 'tools' });
  #reply = element('div', { part: 'reply', dir: 'auto' });
  #approval = element('div');
  #note = element('p', { part: 'note' });
  #retry;
  /** @type {Run | null} */
  #run = null;
  #spoken = '';

  /** @param {string} messageId @param {Words} words @param {Actions} actions */
  constructor(messageId, words, actions) {
    this.#words = words;
    this.#actions = actions;
    this.#retry = button('retry', words.retry, () => actions.retry([this.#retry], messageId));
    this.node = element('div', { part: 'turn' },
      element('span', { class: 'unseen' }, words.you),
      this.#message,
      element('span', { class: 'unseen' }, words.assistant),
      this.#tools,
      this.#reply,
      this.#approval,
      element('div', { class: 'outcome' }, this.#note, this.#retry));
  }

  /** Returns what a screen reader has not been given yet, for when the reply has ended or paused. */
  takeSpeech() {
    const reply = [...this.#reply.querySelectorAll('p, pre')].map((node) => node.textContent).join('\n');
    const unspoken = reply.startsWith(this.#spoken) ? reply.slice(this.#spoken.length) : reply;
    this.#spoken = reply;
    return [unspoken.trim(), this.#approval.querySelector('p')?.textContent, this.#note.textContent].filter(Boolean).join('\n');
  }

  /** @param {Run} run @param {State} state */
  render(run, state) {
    const shown = this.#run?.id === run.id ? this.#run : null;
    this.#run = run;
    if (!shown) {
      setText(this.#message, run.message);
      this.#tools.replaceChildren();
    }
    this.#tools.append(...run.tools.slice(this.#tools.children.length).map((tool) => toolNode(tool, this.#words)));
    if (run.reply !== shown?.reply) patch(this.#reply, markdown(run.reply));
    if (!shown || run.pause?.id !== shown.pause?.id) {
      this.#approval.replaceChildren(run.pause && run.status === 'approval_required' ? this.#approvalNode(run.pause) : '');
    }

    const failed = state.failed.find(({ id }) => id === run.messageId);
    const isQueued = state.queued.some(({ id }) => id === run.messageId);
    setText(this.#note, noteOf(run, isQueued, failed, this.#words));
    this.#retry.hidden = !failed || failed.retryBy === 'operator' || isQueued || run.id === state.activeRun?.id;
    if (this.#retry.hidden || !shown) this.#retry.disabled = false;
  }

  /** @param {Pause} pause */
  #approvalNode({ id, request, approver }) {
    const words = this.#words;
    const isNamed = typeof request.name === 'string';
    const question = isNamed ? fill(words.approval, { name: titleOf(request) }) : words.approvalUnnamed;
    const title = approver === 'operator' ? words.waitingForStaff : question;
    const node = element('div', { part: 'approval', role: 'group', 'aria-label': title }, element('p', {}, title));
    if (approver === 'operator' && isNamed) node.append(element('div', {}, fill(words.tool, { name: titleOf(request) })));
    node.append(fieldsNode(isNamed ? askedBy(request) : request));
    if (approver === 'operator') return node;

    /** @type {HTMLButtonElement[]} */
    const buttons = [
      button('approve', words.approve, () => this.#actions.answer(buttons, id, true)),
      button('refuse', words.refuse, () => this.#actions.answer(buttons, id, false)),
    ];
    node.append(element('div', { class: 'buttons' }, ...buttons));
    return node;
  }
}

/**
 * Goes only by what a page that has just loaded knows too, so that every tab says the same.
 * @param {Run} run
 * @param {boolean} isQueued Its message waits for another attempt.
 * @param {Message | undefined} failed Its message, if that has failed.
 * @param {Words} words
 */
function noteOf(run, isQueued, failed, words) {
  switch (run.status) {
    case 'cancelled':
      return words.stopped;
    case 'budget_exceeded':
      return words.budget;
    case 'failed':
    case 'stalled':
    case 'interrupted':
      if (isQueued) return words.retrying;
      return failed?.retryBy === 'operator' ? words.failedForStaff : words.failed;
    default:
      return run.truncated ? words.truncated : '';
  }
}

/** @param {{name?: string, label?: unknown}} tool */
function titleOf({ name = '', label }) {
  return visible(typeof label === 'string' && label !== '' ? label : name);
}

/** A request's input, or all that it has if there is more to it. @param {Record<string, any>} request */
function askedBy(request) {
  const fields = Object.entries(request).filter(([name]) => !['id', 'name', 'label'].includes(name));
  return fields.length === 1 && 'input' in request ? request.input : Object.fromEntries(fields);
}

/** @param {Tool} tool @param {Words} words */
function toolNode(tool, words) {
  return element('details', { part: 'tool' }, element('summary', {}, fill(words.tool, { name: titleOf(tool) })), fieldsNode(tool.input));
}

/** @param {unknown} input */
function fieldsNode(input) {
  const text = (/** @type {unknown} */ value) => visible(typeof value === 'string' ? value : JSON.stringify(value, null, 2));
  if (typeof input !== 'object' || input === null) return element('pre', {}, text(input));
  return element('dl', {}, ...Object.entries(input).flatMap(([name, value]) => [
    element('dt', {}, element('bdi', {}, text(name))),
    element('dd', {}, element('bdi', {}, text(value))),
  ]));
}

/** Spells out the marks that reorder text, with which a value could pass for another. @param {string} text */
function visible(text) {
  return text.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}
