/**
 * @import { Message, Options, Run, RunEvent, State } from '../../runctl.js'
 * @typedef {{latest_run_id: string | null, active_run_ids: string[], queued_ids: string[], failed: number}} Summary
 */

import { Api } from './api.js';
import { RunctlError, unless } from './errors.js';
import { randomId } from './id.js';
import { Lists } from './lists.js';
import { runAfter } from './run.js';
import { Serial } from './serial.js';
import { Stream } from './stream.js';
import { retryUntil } from './timing.js';
import { Turns } from './turns.js';

const MAX_RUNS = 100;
const ACCEPTED_MS = 3000;

/** @type {State} */
export const FIRST_STATE = {
  connection: 'connecting',
  error: null,
  status: 'idle',
  activeRun: null,
  runs: [],
  turns: [],
  earlier: 'loading',
  pending: [],
  queued: [],
  failed: [],
};

/** @type {Record<string, State['status']>} */
const STATUS_OF_ACTIVE_RUN = {
  queued: 'waiting', running: 'running', cancelling: 'cancelling', approval_required: 'paused', runtime_tool_pending: 'paused',
};

/** One chat session. Its calls wait for a token, are retried, and reject with a {@link RunctlError}. */
export class Session {
  #closing = new AbortController();
  #api;
  #stream;
  #lists;
  /** @type {Set<(state: State) => void>} */
  #stateListeners = new Set();
  /** @type {Set<(event: RunEvent) => void>} */
  #eventListeners = new Set();

  #state = FIRST_STATE;
  /** @type {Summary} */
  #summary = { latest_run_id: null, active_run_ids: [], queued_ids: [], failed: 0 };
  /** @type {Map<string, Run>} */
  #runs = new Map();
  /** @type {Turns | null} Null until the stream has opened. */
  #turns = null;
  /** @type {Set<{message: Message, queuedId?: string}>} */
  #pending = new Set();
  #sends = new Serial();
  /** @type {Map<string, string>} The keys of sends that were given up but may have arrived, by body. */
  #unconfirmed = new Map();

  /** @param {Options} options */
  constructor(options) {
    if (!options.tokenUrl && !options.getToken) throw new TypeError('runctl: connect() needs tokenUrl or getToken');
    this.#api = new Api(options, this.#closing.signal);
    this.#lists = new Lists(this.#api, this.#closing.signal, () => this.#publish());
    this.#stream = new Stream(this.#api, this.#closing.signal);
    this.#stream.follow(
      (frames) => this.#receive(frames),
      (error) => (error.temporary ? this.#publish({ connection: 'reconnecting', error }) : this.#end(error)),
    );
  }

  get state() {
    return this.#state;
  }

  /**
   * Calls a listener now, and whenever the state changes.
   * @param {(state: State) => void} listener
   * @returns {() => void} Removes it.
   */
  subscribe(listener) {
    this.#stateListeners.add(listener);
    notify([listener], this.#state);
    return () => this.#stateListeners.delete(listener);
  }

  /**
   * Calls a listener once with each event of the session's runs.
   * @param {(event: RunEvent) => void} listener
   * @returns {() => void} Removes it.
   */
  onEvent(listener) {
    this.#eventListeners.add(listener);
    return () => this.#eventListeners.delete(listener);
  }

  /**
   * Queues a message once, after this page's earlier ones. If that is given up, sending the same
   * message next uses the same key, so it is not doubled if it had arrived after all.
   * @param {string} text
   * @param {{agent?: string, attachments?: unknown[], clientContext?: object}} [fields]
   * @returns {Promise<string>} The queued message's id.
   */
  async send(text, { agent, attachments = [], clientContext } = {}) {
    const body = JSON.stringify({ message: text, without_run: true, agent, attachments, client_context: clientContext });
    const key = this.#unconfirmed.get(body) ?? randomId();
    const isRepeat = this.#unconfirmed.delete(body);
    /** @type {{message: Message, queuedId?: string}} */
    const pending = { message: { id: key, text, attachments } };
    const drop = () => {
      this.#pending.delete(pending);
      this.#publish();
    };

    const since = performance.now();
    const sent = this.#sends.run(() => this.#act('POST', '{session}/messages', { body, key, since }));
    this.#pending.add(pending);
    this.#publish();
    try {
      const id = (await sent).queued_message_id;
      if (!isRepeat) this.#unconfirmed.clear(); // The user has moved on, so the same text later is a new message.
      pending.queuedId = id;
      this.#lists.add({ id, text, attachments });
      setTimeout(drop, ACCEPTED_MS); // The stream never shows a message that was withdrawn at once.
      this.#publish();
      return id;
    } catch (error) {
      this.#unconfirmed.set(body, key);
      drop();
      throw error;
    }
  }

  /**
   * Deletes a message that waits or has failed.
   * @param {string} messageId
   * @returns {Promise<boolean>} False if it was no longer there.
   */
  withdraw(messageId) {
    return unless('not_found', this.#act('DELETE', `{session}/messages/${encodeURIComponent(messageId)}`));
  }

  /**
   * Puts a failed message at the back of the queue.
   * @param {string} messageId
   * @returns {Promise<boolean>} False if it was no longer among the failed.
   */
  retry(messageId) {
    return unless('not_found', this.#act('POST', `{session}/messages/${encodeURIComponent(messageId)}/retry`));
  }

  /**
   * Cancels the active run, or else the retry that the last one waits for.
   * @param {{withdraw?: boolean, graceSeconds?: number}} [options] `withdraw` also empties the queue.
   * @returns {Promise<boolean>} False if there was neither.
   */
  async cancel({ withdraw, graceSeconds } = {}) {
    const run = cancellableRun(this.#state, this.#summary.queued_ids[0]);
    return run !== null && this.#cancel(run.id, { withdraw, grace_seconds: graceSeconds });
  }

  /** Leaves nothing running or queued, also of what this page is still sending or has not heard of yet. */
  async cancelAll() {
    await this.#sends.settled();
    const cancelled = new Set();
    // A worker may take a message at any moment, so this ends only when the server shows nothing more.
    for (;;) {
      const { active_run_ids: activeIds, queued } = await this.#api.call('GET', '{session}');
      const runId = activeIds.find((/** @type {string} */ id) => !cancelled.has(id));
      if (runId) {
        await this.#cancel(runId, { withdraw: true });
        cancelled.add(runId);
      } else if (queued > 0) {
        for (const { id } of await this.#lists.fetch('waiting')) await this.withdraw(id);
      } else {
        return;
      }
    }
  }

  /**
   * Answers a pause. The token must allow `resume`.
   * @param {string} pauseId That of the pause which the user saw, so that a late click cannot answer the next.
   * @param {object} [answer]
   * @returns {Promise<boolean>} False if that pause was no longer open.
   */
  async resume(pauseId, answer = {}) {
    const run = this.#state.runs.find(({ pause }) => pause?.id === pauseId);
    if (!run) return false;
    const body = JSON.stringify({ pause_id: pauseId, answer });
    return unless('status_changed', this.#act('POST', `runs/${encodeURIComponent(run.id)}/resume`, { body, key: randomId() }));
  }

  /** Adds the next older page of turns to the state, if `earlier` is `more`. */
  async loadEarlier() {
    await this.#turns?.load();
    this.#publish();
  }

  /** Disconnects, and gives up the calls in progress. The run goes on. */
  close() {
    this.#end(null);
  }

  /** @param {RunctlError | null} error */
  #end(error) {
    this.#publish({ connection: 'closed', error });
    this.#closing.abort(error ?? new RunctlError('The session is closed.', 'closed'));
  }

  /** @param {string} runId @param {object} fields */
  #cancel(runId, fields) {
    return unless('not_found', this.#act('POST', `runs/${encodeURIComponent(runId)}/cancel`, { body: JSON.stringify(fields) }));
  }

  /** @type {Api['call']} A call of the user's, who will want to see its effect at once. */
  async #act(method, path, options) {
    this.#stream.claim();
    const reply = await this.#api.call(method, path, options);
    this.#stream.wake();
    return reply;
  }

  /** @param {(RunEvent | Summary)[]} frames */
  #receive(frames) {
    for (const frame of frames) {
      if ('run_id' in frame) this.#applyEvent(frame);
      else this.#applySummary(frame);
    }
    this.#publish({ connection: 'open', error: null });
    this.#lists.catchUp();
  }

  /** @param {Summary} summary */
  #applySummary(summary) {
    this.#summary = summary;
    if (summary.latest_run_id === null) { // It is new, or has been erased.
      this.#runs.clear();
      this.#turns = null;
    }
    if (this.#turns === null) {
      this.#turns = new Turns(this.#api, summary.latest_run_id);
      this.#loadLatestTurns(this.#turns);
    }
    this.#lists.update(summary, [...this.#pending].flatMap(({ queuedId }) => queuedId ?? []));
  }

  /** Tries for as long as it may work. After a refusal, the session goes on with what the stream gives. @param {Turns} turns */
  async #loadLatestTurns(turns) {
    await retryUntil(Infinity, this.#closing.signal, () => turns.load()).catch(() => turns.giveUp());
    this.#publish();
  }

  /** @param {RunEvent} event */
  #applyEvent(event) {
    const run = runAfter(event, this.#runs.get(event.run_id));
    this.#runs.set(run.id, run);
    this.#turns?.update(run);
    if (this.#runs.size > MAX_RUNS) this.#runs.delete([...this.#runs.keys()][0]);
    if (event.type === 'run_started' && !this.#summary.active_run_ids.includes(event.run_id)) {
      this.#summary = { ...this.#summary, active_run_ids: [...this.#summary.active_run_ids, event.run_id] };
    }
    notify(this.#eventListeners, event);
  }

  /** Makes a new snapshot, and tells the listeners if it differs. @param {Partial<State>} [changes] */
  #publish(changes) {
    if (this.#closing.signal.aborted && this.#state.pending.length === 0) return;
    const runs = [...this.#runs.values()];
    const { active_run_ids: activeIds, queued_ids: queuedIds } = this.#summary;
    const activeRun = runs.filter((run) => run.status in STATUS_OF_ACTIVE_RUN && activeIds.includes(run.id)).at(-1) ?? null;
    for (const pending of this.#pending) {
      const id = pending.queuedId;
      if (id && (queuedIds.includes(id) || runs.some((run) => run.messageId === id))) this.#pending.delete(pending);
    }
    /** @type {State} */
    const state = {
      ...this.#state,
      ...(!this.#closing.signal.aborted && changes),
      status: activeRun ? STATUS_OF_ACTIVE_RUN[activeRun.status] : queuedIds.length > 0 ? 'waiting' : 'idle',
      activeRun,
      runs,
      turns: this.#turns?.all ?? [],
      earlier: this.#turns?.earlier ?? 'loading',
      pending: [...this.#pending].map(({ message }) => message),
      queued: queuedIds.flatMap((id) => (id === activeRun?.messageId ? [] : this.#lists.waiting(id) ?? [])),
      failed: this.#lists.failed,
    };
    if (sameState(state, this.#state)) return;
    this.#state = state;
    for (const listener of [...this.#stateListeners]) notify([listener], this.#state); // One of them may change it.
  }
}

/**
 * Returns the active run, or else the last one if its retry is next in the queue.
 * @param {State} state
 * @param {string | undefined} nextMessageId
 */
export function cancellableRun({ activeRun, runs }, nextMessageId) {
  const last = runs.at(-1);
  return activeRun ?? (last?.willRetry && last.messageId === nextMessageId ? last : null);
}

/** @param {Record<string, unknown>} a @param {Record<string, unknown>} b */
function sameState(a, b) {
  return Object.keys(a).every((name) => {
    const [x, y] = [a[name], b[name]];
    return x === y || (Array.isArray(x) && Array.isArray(y) && x.length === y.length && x.every((item, i) => item === y[i]));
  });
}

/** One listener's exception must not stop the others, or the stream. @template T @param {Iterable<(value: T) => void>} listeners @param {T} value */
function notify(listeners, value) {
  for (const listener of [...listeners]) {
    try {
      listener(value);
    } catch (error) {
      reportError(error);
    }
  }
}
