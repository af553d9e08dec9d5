// Draws a session's state. Text reaches the document only as text nodes, so HTML in a message stays text.

/**
 * @import { Message, Run, State } from 'runctl'
 *
 * @typedef {{id: string, message: string, reply: string, complete: boolean}} SavedTurn
 * @typedef {{id: string, message: string, reply: string, note: string, busy?: boolean, pause?: Run['pause']}} Turn
 * @typedef {Message & {kind: 'failed' | 'queued' | 'sending'}} Row
 *
 * @typedef {object} Actions
 * @property {(messageId: string) => void} withdraw
 * @property {(messageId: string) => void} retry
 * @property {(pauseId: string, approved: boolean) => void} answer
 */

/** @type {Record<string, string>} */
const LABELS = {
  connecting: 'Connecting',
  reconnecting: 'Reconnecting',
  closed: 'Disconnected',
  idle: 'Ready',
  waiting: 'Waiting for a worker',
  running: 'Answering',
  paused: 'Waiting for you',
  cancelling: 'Cancelling',
  failed: 'Failed',
  queued: 'Queued',
  sending: 'Sending',
};

/** @type {Record<string, string>} */
const NOTES = { cancelled: 'Cancelled', failed: 'Failed', stalled: 'Failed', interrupted: 'Interrupted' };

/** @param {string} selector @param {ParentNode} [parent] */
export function find(selector, parent = document) {
  return /** @type {HTMLElement} */ (parent.querySelector(selector));
}

export function scrollToEnd() {
  find('#log').scrollTop = find('#log').scrollHeight;
}

// The log shrinks when the message box grows, which must not count as the reader scrolling up.
let logHeight = 0;
new ResizeObserver(([{ target: log }]) => {
  if (log.scrollHeight - log.scrollTop - logHeight < 4) scrollToEnd();
  logHeight = log.clientHeight;
}).observe(find('#log'));

/** @param {State} state @param {SavedTurn[]} transcript @param {Actions} actions */
export function render(state, transcript, actions) {
  const log = find('#log');
  const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 4;
  const focused = document.activeElement;

  const status = state.connection === 'open' ? state.status : state.connection;
  find('#status').dataset.status = status;
  setText(find('#status'), LABELS[status]);
  const awaitsRetry = state.status === 'waiting' && state.runs.at(-1)?.willRetry;
  find('#cancel').toggleAttribute('disabled', !state.activeRun && !awaitsRetry);
  renderList(find('#turns'), '#turn', turnsOf(state, transcript), (node, turn) => renderTurn(node, turn, actions));
  renderList(find('#outbox'), '#row', rowsOf(state), (node, row) => renderRow(node, row, actions));

  if (wasAtEnd) scrollToEnd();
  if (focused && (!focused.isConnected || focused.closest('[hidden], :disabled'))) find('#message').focus();
}

/** The saved turns and then the live ones, with only the last attempt at each message. @param {State} state @param {SavedTurn[]} transcript */
function turnsOf(state, transcript) {
  /** @type {Map<string, Turn>} */
  const turns = new Map(transcript.map((turn) => [turn.id, { ...turn, note: turn.complete ? '' : 'Not finished' }]));
  for (const run of state.runs) {
    const id = run.messageId ?? run.id;
    const note = run.willRetry ? 'This attempt failed' : NOTES[run.status] ?? '';
    turns.delete(id);
    turns.set(id, { id, message: run.message, reply: run.reply, note, busy: run.status === 'running', pause: run.pause });
  }
  return [...turns.values()];
}

/** @param {State} state @returns {Row[]} */
function rowsOf({ failed, queued, pending }) {
  /** @param {Message[]} messages @param {Row['kind']} kind */
  const rows = (messages, kind) => messages.map((message) => ({ ...message, kind }));
  return [...rows(failed.filter(({ id }) => !queued.some((other) => other.id === id)), 'failed'), ...rows(queued, 'queued'), ...rows(pending, 'sending')];
}

/** @param {HTMLElement} node @param {Turn} turn @param {Actions} actions */
function renderTurn(node, { message, reply, note, busy, pause }, actions) {
  setText(find('.user', node), message);
  setText(find('.reply', node), reply);
  setText(find('.note', node), note);
  find('.reply', node).ariaBusy = String(busy === true); // A screen reader waits for the whole reply.
  find('.approval', node).hidden = !pause;
  if (!pause) return;
  setText(find('.approval p', node), `Run ${pause.request.name} on “${pause.request.input?.title}”?`);
  find('.approve', node).onclick = () => actions.answer(pause.id, true);
  find('.refuse', node).onclick = () => actions.answer(pause.id, false);
}

/** @param {HTMLElement} node @param {Row} row @param {Actions} actions */
function renderRow(node, { id, text, kind }, actions) {
  node.className = kind;
  setText(find('.label', node), LABELS[kind]);
  setText(find('.text', node), text);
  Object.assign(find('.retry', node), { hidden: kind !== 'failed', ariaLabel: `Retry: ${text}`, onclick: () => actions.retry(id) });
  Object.assign(find('.withdraw', node), { hidden: kind === 'sending', ariaLabel: `Withdraw: ${text}`, onclick: () => actions.withdraw(id) });
}

/**
 * Gives each item a node. Nodes that stay are left in place, so that they keep the focus and the selection.
 * @template {{id: string}} T
 * @param {HTMLElement} list
 * @param {string} template
 * @param {T[]} items
 * @param {(node: HTMLElement, item: T) => void} renderItem
 */
function renderList(list, template, items, renderItem) {
  const nodes = new Map([...list.children].map((node) => [node.getAttribute('data-id'), node]));
  const ids = new Set(items.map(({ id }) => id));
  for (const [id, node] of nodes) {
    if (!ids.has(id ?? '')) node.remove();
  }
  const { content } = /** @type {HTMLTemplateElement} */ (find(template));
  items.forEach((item, i) => {
    const node = /** @type {HTMLElement} */ (nodes.get(item.id) ?? content.children[0].cloneNode(true));
    node.dataset.id = item.id;
    renderItem(node, item);
    if (list.children[i] !== node) list.insertBefore(node, list.children[i] ?? null);
  });
}

/** Appends where it can, so that a growing reply can be selected. @param {HTMLElement} node @param {string} text */
function setText(node, text) {
  const shown = node.textContent;
  if (!text.startsWith(shown)) node.textContent = text;
  else if (text !== shown) node.append(text.slice(shown.length));
}
