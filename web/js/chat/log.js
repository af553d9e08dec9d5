/**
 * @import { State } from '../../runctl.js'
 * @import { Words } from './words.js'
 *
 * @typedef {import('./turn.js').Actions & {
 *   withdraw: (buttons: HTMLButtonElement[], messageId: string) => void,
 *   loadEarlier: () => void,
 * }} Actions
 */

import { button, element, Rows } from './dom.js';
import { QueuedRow } from './queued.js';
import { Scroller } from './scroller.js';
import { TurnRow } from './turn.js';

/** Statuses in which more of the reply may come at any moment. */
const WRITING = ['queued', 'running', 'cancelling'];

/** The turns, and the messages that wait. It is no live region, or a screen reader would read each token. */
export class Log {
  #turnList = element('div');
  #earlier;
  #empty;
  #turns;
  #queued;
  /** @type {Map<string, string> | null} The status in which each run was last read out. Null until the earlier turns have loaded. */
  #said = null;

  /** Where a screen reader is given each reply, once it is whole. */
  speaker = element('div', { class: 'unseen', 'aria-live': 'polite' });

  /** @param {Words} words @param {Actions} actions @param {AbortSignal} closed */
  constructor(words, actions, closed) {
    const queue = element('div');
    this.#earlier = button('earlier', words.earlier, actions.loadEarlier);
    this.#empty = element('p', { part: 'empty' }, words.empty);
    this.node = element('div', { part: 'log', role: 'group', 'aria-label': words.conversation, tabindex: '0' },
      this.#earlier, this.#empty, this.#turnList, queue);
    this.scroller = new Scroller(this.node, closed);
    this.#turns = new Rows(this.#turnList, (id) => new TurnRow(id, words, actions));
    this.#queued = new Rows(queue, (id) => new QueuedRow(words, (buttons) => actions.withdraw(buttons, id)));
  }

  /** @param {State} state */
  render(state) {
    const { turns, pending } = state;
    // A message that waits for another attempt says so in its turn, unless others come before it.
    const queued = state.queued.filter(({ id }, i) => i > 0 || !turns.at(-1)?.willRetry || turns.at(-1)?.messageId !== id);
    const waiting = [...queued, ...pending];

    this.scroller.around(this.#turnList.firstElementChild, () => {
      this.#earlier.hidden = state.earlier !== 'more';
      this.#empty.hidden = state.connection !== 'open' || state.earlier !== 'none' || turns.length + waiting.length > 0;
      const rows = this.#turns.show(turns.map(({ messageId }) => messageId ?? ''));
      rows.forEach((row, i) => row.render(turns[i], state));
      this.#queued.show(waiting.map(({ id }) => id)).forEach((row, i) => row.render(waiting[i].text, i < queued.length ? 'queued' : 'sending'));
      this.#speak(state, rows);
    });
  }

  /** Reads out each reply that ends or pauses while the page is open. @param {State} state @param {TurnRow[]} rows */
  #speak({ turns, runs, earlier }, rows) {
    if (earlier === 'loading' || turns.length === 0) {
      this.speaker.replaceChildren();
      this.#said = earlier === 'loading' ? null : new Map();
      return;
    }
    const isFirst = this.#said === null;
    this.#said ??= new Map();
    for (const [i, run] of turns.entries()) {
      const mark = `${run.status} ${run.pause?.id}`;
      if (WRITING.includes(run.status) || this.#said.get(run.id) === mark || !runs.includes(run)) continue;
      this.#said.set(run.id, mark);
      // An attempt that will be made again is not the reply.
      if (isFirst || run.willRetry) continue;
      this.speaker.append(element('p', {}, rows[i].takeSpeech()));
      if (this.speaker.children.length > 3) this.speaker.firstChild?.remove();
    }
  }
}
