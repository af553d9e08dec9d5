/**
 * runctl's client for browsers: one chat session, kept up to date from its event stream.
 * docs/browsers.md is the manual. MIT licence.
 *
 *     const session = connect({ sessionId: 'chat-1', tokenUrl: '/token' });
 *     session.subscribe((state) => render(state));
 *     await session.send('Hello');
 */

/**
 * @typedef {object} Options
 * @property {string} [sessionId] By default, the `session_id` that comes with the token.
 * @property {string} [tokenUrl] Answers a POST of `{session_id, workspace}` with a {@link Grant}.
 * @property {Record<string, string>} [headers] Sent to `tokenUrl`, such as `X-WP-Nonce`.
 * @property {string} [workspace] Sent to `tokenUrl`.
 * @property {(signal: AbortSignal) => Promise<Grant>} [getToken] Gets a new token, in place of `tokenUrl`.
 * @property {string} [url] The server. By default, the `url` that comes with the token, or else where this file is.
 * @property {number} [retrySeconds] How long a call is tried before it is given up. By default 30.
 *
 * @typedef {{token: string, url?: string, session_id?: string}} Grant
 *
 * @typedef {object} State A snapshot, which is never changed afterwards.
 * @property {'connecting' | 'open' | 'reconnecting' | 'closed'} connection
 * @property {RunctlError | null} error Why the connection is not open.
 * @property {'idle' | 'waiting' | 'running' | 'paused' | 'cancelling'} status `waiting` is for a worker.
 * @property {Run | null} activeRun
 * @property {Run[]} runs Those that this page has seen, oldest first, up to 100.
 * @property {Message[]} pending This page's messages on their way to the queue. Their ids are the page's own.
 * @property {Message[]} queued The first 100 messages that wait.
 * @property {Message[]} failed
 *
 * @typedef {object} Run
 * @property {string} id
 * @property {string} status
 * @property {string | null} messageId The message that a job answers.
 * @property {string} message That message's text.
 * @property {number} attempt
 * @property {string} reply Its `delta` events, joined.
 * @property {{id: string, request: Record<string, any>} | null} pause What it waits to have answered.
 * @property {boolean} willRetry It has ended, and its message went back to the queue.
 *
 * @typedef {object} Message
 * @property {string} id
 * @property {string} text
 * @property {unknown[]} attachments
 * @property {string} [reason] Why it failed.
 *
 * @typedef {object} RunEvent
 * @property {string} run_id
 * @property {string} id
 * @property {string} type
 * @property {string} message
 * @property {Record<string, any>} metadata
 * @property {string} created_at
 *
 * @typedef {{latest_run_id: string | null, active_run_ids: string[], queued_ids: string[], failed: number}} Summary
 */

const MAX_STREAMS = 3; // of the six connections that a browser makes to an HTTP/1.1 host
const MAX_RUNS = 100;
const CALL_TIMEOUT_MS = 10_000;
const SILENCE_TIMEOUT_MS = 40_000; // the server sends a comment every 15 s
const POLL_READ_MS = 200;
const POLL_VISIBLE_MS = 1000;
const POLL_HIDDEN_MS = 10_000;
const REOPEN_MS = 200;
const ACCEPTED_MS = 3000;

/** A refusal, with the API's `code`, or a failure to reach the server, whose `status` is 0. */
export class RunctlError extends Error {
  /** @param {string} message @param {string} code @param {number} [status] @param {ErrorOptions} [options] */
  constructor(message, code, status = 0, options = {}) {
    super(message, options);
    this.name = 'RunctlError';
    this.code = code;
    this.status = status;
  }

  /** Whether the same call may work later. */
  get temporary() {
    if (this.code === 'closed' || this.code === 'queue_full') return false;
    return [0, 408, 423, 429].includes(this.status) || this.status >= 500;
  }
}

/**
 * Follows a session until it is closed.
 * @param {Options} options
 */
export function connect(options) {
  return new Session(options);
}

/** One chat session. Its calls wait for a token, are retried, and reject with a {@link RunctlError}. */
export class Session {
  #closing = new AbortController();
  #api;
  #stream;
  /** @type {Set<(state: State) => void>} */
  #stateListeners = new Set();
  /** @type {Set<(event: RunEvent) => void>} */
  #eventListeners = new Set();

  /** @type {State} */
  #state = {
    connection: 'connecting', error: null, status: 'idle', activeRun: null, runs: [], pending: [], queued: [], failed: [],
  };
  /** @type {Summary} */
  #summary = { latest_run_id: null, active_run_ids: [], queued_ids: [], failed: 0 };
  /** @type {Map<string, Run>} */
  #runs = new Map();
  /** @type {Map<string, Message>} The stream names the waiting messages, and these are their contents. */
  #contents = new Map();
  /** @type {Message[]} */
  #failed = [];
  #failedIsStale = false;
  #listing = false;
  /** @type {Set<{message: Message, queuedId?: string}>} */
  #pending = new Set();
  /** @type {Promise<unknown>} */
  #lastSend = Promise.resolve();
  /** @type {Map<string, string>} The keys of sends that were given up but may have arrived, by body. */
  #unconfirmed = new Map();

  /** @param {Options} options */
  constructor(options) {
    if (!options.tokenUrl && !options.getToken) throw new TypeError('runctl: connect() needs tokenUrl or getToken');
    this.#api = new Api(options, this.#closing.signal);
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
    const drop = () => this.#pending.delete(pending) && this.#publish();

    const since = performance.now();
    const sent = this.#lastSend.then(() => this.#act('POST', '{session}/messages', { body, key, since }));
    this.#lastSend = sent.catch(() => {});
    this.#pending.add(pending);
    this.#publish();
    try {
      const id = (await sent).queued_message_id;
      if (!isRepeat) this.#unconfirmed.clear(); // The user has moved on, so the same text later is a new message.
      pending.queuedId = id;
      this.#contents.set(id, { id, text, attachments });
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
    const { activeRun, runs } = this.#state;
    const last = runs.at(-1);
    const run = activeRun ?? (last?.willRetry && last.messageId === this.#summary.queued_ids[0] ? last : null);
    if (!run) return false;
    const body = JSON.stringify({ withdraw, grace_seconds: graceSeconds });
    return unless('not_found', this.#act('POST', `runs/${encodeURIComponent(run.id)}/cancel`, { body }));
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

  /** Disconnects, and gives up the calls in progress. The run goes on. */
  close() {
    this.#end(null);
  }

  /** @param {RunctlError | null} error */
  #end(error) {
    this.#publish({ connection: 'closed', error });
    this.#closing.abort(error ?? new RunctlError('The session is closed.', 'closed'));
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
    this.#fetchLists();
  }

  /** @param {Summary} summary */
  #applySummary(summary) {
    // One message may have left the failed ones as another joined them, so the count says too little.
    this.#failedIsStale ||= JSON.stringify(summary) !== JSON.stringify(this.#summary);
    this.#summary = summary;
    if (summary.latest_run_id === null) this.#runs.clear(); // It has been erased.
    const needed = new Set([...summary.queued_ids, ...[...this.#pending].map(({ queuedId }) => queuedId)]);
    for (const id of this.#contents.keys()) {
      if (!needed.has(id)) this.#contents.delete(id);
    }
  }

  /** @param {RunEvent} event */
  #applyEvent(event) {
    this.#runs.set(event.run_id, runAfter(event, this.#runs.get(event.run_id)));
    if (this.#runs.size > MAX_RUNS) this.#runs.delete([...this.#runs.keys()][0]);
    if (event.type === 'run_started' && !this.#summary.active_run_ids.includes(event.run_id)) {
      this.#summary = { ...this.#summary, active_run_ids: [...this.#summary.active_run_ids, event.run_id] };
    }
    notify(this.#eventListeners, event);
  }

  /** Fetches what the stream only names or counts, until that fits the latest summary. */
  async #fetchLists() {
    if (this.#listing) return;
    this.#listing = true;
    for (let summary; summary !== this.#summary && !this.#closing.signal.aborted;) {
      summary = this.#summary;
      const failedWasStale = this.#failedIsStale;
      this.#failedIsStale = false;
      try {
        if (summary.queued_ids.some((id) => !this.#contents.has(id))) {
          for (const message of await this.#list('waiting')) this.#contents.set(message.id, message);
        }
        if (failedWasStale) this.#failed = summary.failed > 0 ? await this.#list('failed') : [];
        this.#publish();
      } catch {
        this.#failedIsStale ||= failedWasStale;
        summary = undefined;
        await sleep(backoff(Infinity), this.#closing.signal);
      }
    }
    this.#listing = false;
  }

  /** @param {'waiting' | 'failed'} state @returns {Promise<Message[]>} */
  async #list(state) {
    const { messages } = await this.#api.call('GET', `{session}/messages?state=${state}`);
    return messages.map((/** @type {any} */ { queued_message_id: id, message: text, attachments, reason }) => (
      { id, text, attachments, reason }
    ));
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
      pending: [...this.#pending].map(({ message }) => message),
      queued: queuedIds.flatMap((id) => (id === activeRun?.messageId ? [] : this.#contents.get(id) ?? [])),
      failed: this.#failed,
    };
    if (sameState(state, this.#state)) return;
    this.#state = state;
    for (const listener of [...this.#stateListeners]) notify([listener], this.#state); // One of them may change it.
  }
}

/** @type {Record<string, State['status']>} */
const STATUS_OF_ACTIVE_RUN = {
  queued: 'waiting', running: 'running', cancelling: 'cancelling', approval_required: 'paused', runtime_tool_pending: 'paused',
};

/** @param {RunEvent} event @param {Run} [before] @returns {Run} */
function runAfter({ run_id: id, type, message, metadata }, before) {
  const run = before ?? { id, status: 'running', messageId: null, message: '', attempt: 1, reply: '', pause: null, willRetry: false };
  switch (type) {
    case 'run_started':
      return { ...run, status: metadata.status, messageId: metadata.message_id ?? null, message, attempt: metadata.attempt ?? 1 };
    case 'delta':
      return { ...run, reply: run.reply + message };
    case 'status_changed':
    case 'cancel_requested':
    case 'run_finished':
      return {
        ...run,
        status: metadata.status,
        pause: metadata.pause ? { request: {}, ...metadata.pause } : null,
        willRetry: metadata.will_retry === true,
      };
    default:
      return run;
  }
}

/** @param {Record<string, unknown>} a @param {Record<string, unknown>} b */
function sameState(a, b) {
  return Object.keys(a).every((name) => {
    const [x, y] = [a[name], b[name]];
    return x === y || (Array.isArray(x) && Array.isArray(y) && x.length === y.length && x.every((item, i) => item === y[i]));
  });
}

/** The server's routes, with a token that is renewed when it is refused. */
class Api {
  #options;
  #closed;
  /** @type {Promise<Grant> | null} */
  #grant = null;

  /** @param {Options} options @param {AbortSignal} closed */
  constructor(options, closed) {
    this.#options = options;
    this.#closed = closed;
  }

  /**
   * Makes a call that is safe to repeat, until it works, is refused for good, or runs out of time.
   * @param {string} method
   * @param {string} path Under /v1/, where `{session}` is the session's own path.
   * @param {{body?: string, key?: string, since?: number}} [options]
   * @returns {Promise<any>}
   */
  async call(method, path, { body, key, since = performance.now() } = {}) {
    const headers = { ...(body && { 'Content-Type': 'application/json' }), ...(key && { 'Idempotency-Key': key }) };
    const deadline = since + (this.#options.retrySeconds ?? 30) * 1000;
    for (let failures = 1; ; failures++) {
      try {
        return await within(CALL_TIMEOUT_MS, this.#closed, async (signal) => {
          const response = await this.fetch(path, { method, headers, body, signal });
          return response.status === 204 ? null : response.json();
        });
      } catch (cause) {
        const error = errorOf(cause);
        if (!error.temporary || performance.now() >= deadline) throw error;
        await sleep(Math.min(backoff(failures), deadline - performance.now()), this.#closed);
      }
    }
  }

  /**
   * Returns a response that is no refusal.
   * @param {string} path
   * @param {RequestInit} init
   * @returns {Promise<Response>}
   */
  async fetch(path, init, mayRenew = true) {
    const granted = this.#grant ??= this.#newGrant();
    const forget = () => {
      if (this.#grant === granted) this.#grant = null;
    };
    const grant = await granted.catch((error) => {
      forget();
      throw error;
    });
    const base = (this.#options.url ?? grant.url ?? new URL('.', import.meta.url).href).replace(/\/+$/, '');
    const session = `sessions/${encodeURIComponent(this.#options.sessionId ?? grant.session_id ?? '')}`;
    // Runctl-Key leaves Authorization to a host that strips it, or that asks for a login of its own.
    const response = await fetch(`${base}/v1/${path.replace('{session}', session)}`, {
      ...init, cache: 'no-store', headers: { ...init.headers, 'Runctl-Key': grant.token },
    });
    if (response.ok) return response;
    const refusal = await refusalOf(response);
    if (response.status !== 401 || !mayRenew) throw refusal;
    forget();
    return this.fetch(path, init, false);
  }

  #newGrant() {
    const { getToken = (/** @type {AbortSignal} */ signal) => this.#postForGrant(signal), sessionId } = this.#options;
    return within(CALL_TIMEOUT_MS, this.#closed, async (signal) => {
      const grant = await getToken(signal);
      if (typeof grant?.token === 'string' && (sessionId ?? grant.session_id)) return grant;
      throw new RunctlError('The reply has no token, or no session is named.', 'invalid_token_reply', 400);
    });
  }

  /** @param {AbortSignal} signal @returns {Promise<Grant>} */
  async #postForGrant(signal) {
    const { tokenUrl = '', headers, sessionId, workspace } = this.#options;
    const response = await fetch(tokenUrl, {
      method: 'POST',
      headers: { 'Content-Type': 'application/json', ...headers },
      body: JSON.stringify({ session_id: sessionId, workspace }),
      signal,
    });
    if (!response.ok) throw await refusalOf(response);
    return response.json();
  }
}

/** The session's event stream. It stays open while it has a {@link Slot}, and is otherwise polled. */
class Stream {
  #api;
  #closed;
  #slot;
  #cursor = '';
  #suspended = false;
  #waiting = new AbortController();
  /** Ends the read in progress if it should not go on. */
  #review = () => {};

  /** @param {Api} api @param {AbortSignal} closed */
  constructor(api, closed) {
    this.#api = api;
    this.#closed = closed;
    this.#slot = new Slot(() => (this.#slot.held ? this.wake() : this.#review()));
    closed.addEventListener('abort', () => {
      this.#slot.release();
      this.wake();
    });

    /** @param {EventTarget | undefined} target @param {string[]} types @param {() => void} listener */
    const on = (target, types, listener) => types.forEach((type) => target?.addEventListener(type, listener, { signal: closed }));
    /** A page that runs no code cannot give up its slot when another asks. @param {boolean} suspended */
    const suspend = (suspended) => {
      this.#suspended = suspended;
      if (suspended) this.#slot.release();
      else this.claim();
      this.#review();
    };
    on(globalThis.window, ['pagehide'], () => suspend(true));
    on(globalThis.document, ['freeze'], () => suspend(true));
    on(globalThis.window, ['pageshow'], () => suspend(false));
    on(globalThis.document, ['resume'], () => suspend(false));
    on(globalThis.window, ['focus'], () => this.claim());
    on(globalThis.document, ['visibilitychange'], () => document.hidden || this.claim());
    on(globalThis.window, ['online'], () => this.wake());
    this.claim();
  }

  /** Makes this the session that was used last, whose stream stays open. */
  claim() {
    if (!this.#suspended && !this.#closed.aborted) this.#slot.claim();
  }

  /** Ends the wait before the next read. */
  wake() {
    this.#waiting.abort();
  }

  /**
   * Reads until the session is closed, going on from the last frame after every break.
   * @param {(frames: any[]) => void} onFrames
   * @param {(error: RunctlError) => void} onError
   */
  async follow(onFrames, onError) {
    for (let failures = 0; !this.#closed.aborted;) {
      try {
        if (!this.#suspended) {
          await this.#read((frames) => {
            failures = 0;
            onFrames(frames);
          });
        }
      } catch (cause) {
        failures++;
        onError(errorOf(cause));
      }
      if (this.#closed.aborted) return;
      const interval = this.#slot.held ? REOPEN_MS : globalThis.document?.hidden ? POLL_HIDDEN_MS : POLL_VISIBLE_MS;
      this.#waiting = new AbortController();
      await sleep(Math.max(interval, failures && backoff(failures)), this.#waiting.signal);
    }
  }

  /** Reads one response to its end or, with no slot, for long enough to catch up. @param {(frames: any[]) => void} onFrames */
  async #read(onFrames) {
    const reading = new AbortController();
    const stop = () => reading.abort();
    const timeOut = () => reading.abort(new Error('the stream is silent'));
    let silence = setTimeout(timeOut, CALL_TIMEOUT_MS);
    let [rest, started, caughtUp, enough] = ['', false, false, false];
    this.#review = () => {
      enough ||= this.#suspended || (!this.#slot.held && caughtUp && rest === '');
      if (enough) stop();
    };
    this.#closed.addEventListener('abort', stop);
    try {
      const headers = { Accept: 'text/event-stream', ...(this.#cursor && { 'Last-Event-ID': this.#cursor }) };
      const { body } = await this.#api.fetch('{session}/events', { headers, signal: reading.signal });
      const reader = /** @type {ReadableStream} */ (body).pipeThrough(new TextDecoderStream()).getReader();
      for (let chunk; !(chunk = await reader.read()).done;) {
        clearTimeout(silence);
        silence = setTimeout(timeOut, SILENCE_TIMEOUT_MS);
        const blocks = (rest + chunk.value).split('\n\n');
        rest = blocks.pop() ?? '';
        const frames = blocks.flatMap((block) => this.#parse(block));
        if (frames.length > 0 && !started) {
          started = true;
          sleep(POLL_READ_MS, reading.signal).then(() => {
            caughtUp = true;
            this.#review();
          });
        }
        if (frames.length > 0) onFrames(frames);
        this.#review();
      }
      if (!started) throw new Error('the reply is not an event stream');
    } catch (error) {
      if (!enough) throw error;
    } finally {
      stop();
      clearTimeout(silence);
      this.#closed.removeEventListener('abort', stop);
    }
  }

  /** Returns a block's frame, if it is one, and moves the cursor past it. @param {string} block */
  #parse(block) {
    // Not a regular expression, whose idea of a line ends at a U+2028 in the text.
    const field = (/** @type {string} */ name) => block.split('\n').find((line) => line.startsWith(name))?.slice(name.length);
    const data = field('data: ');
    if (data === undefined) return [];
    const frame = JSON.parse(data);
    this.#cursor = field('id: ') ?? this.#cursor;
    return [frame];
  }
}

/**
 * The right to keep a stream open, which the MAX_STREAMS sessions that claimed it last have, among
 * all tabs of the origin. Tabs tell each other only when they claim and release. If one crashes, its
 * claim makes another poll until that is next used, and so can never hold it up.
 */
class Slot {
  #id = randomId();
  #claimedAt = 0;
  /** @type {Map<string, number>} When each of the others claimed. */
  #others = new Map();
  /** @type {BroadcastChannel | null} Unlike Web Locks, this exists on a plain HTTP page. */
  #channel = null;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  get held() {
    const later = [...this.#others].filter(([id, at]) => at > this.#claimedAt || (at === this.#claimedAt && id > this.#id));
    return this.#channel !== null && later.length < MAX_STREAMS;
  }

  claim() {
    this.#change(() => {
      this.#channel ??= new BroadcastChannel('runctl.streams');
      this.#channel.onmessage = ({ data: { id, at } }) => this.#change(() => (at ? this.#others.set(id, at) : this.#others.delete(id)));
      this.#claimedAt = Math.max(Date.now(), ...[...this.#others.values()].map((at) => at + 1));
      this.#channel.postMessage({ id: this.#id, at: this.#claimedAt });
    });
  }

  release() {
    this.#channel?.postMessage({ id: this.#id, at: 0 });
    this.#channel?.close();
    this.#channel = null;
    this.#others.clear();
  }

  /** @param {() => unknown} change */
  #change(change) {
    const before = this.held;
    change();
    if (this.held !== before) this.#onChange();
  }
}

/** Reads a problem document, a WordPress REST error or a proxy's page. @param {Response} response */
async function refusalOf(response) {
  const { code, detail, message } = (await response.json().catch(() => null)) ?? {};
  return new RunctlError(detail ?? message ?? `The server answered ${response.status}.`, code ?? 'http_error', response.status);
}

/** @param {unknown} cause */
function errorOf(cause) {
  return cause instanceof RunctlError ? cause : new RunctlError('The server cannot be reached.', 'unreachable', 0, { cause });
}

/** Whether a call worked, if the only other outcome is that refusal. @param {string} code @param {Promise<unknown>} call */
function unless(code, call) {
  return call.then(() => true, (error) => (error.code === code ? false : Promise.reject(error)));
}

/**
 * Runs a task until its time is up or `closed` is aborted, whether or not the task heeds its signal.
 * @template T
 * @param {number} ms
 * @param {AbortSignal} closed
 * @param {(signal: AbortSignal) => Promise<T>} task
 * @returns {Promise<T>}
 */
async function within(ms, closed, task) {
  closed.throwIfAborted();
  const over = new AbortController();
  const timeUp = sleep(ms, closed, over.signal).then(() => Promise.reject(closed.reason ?? new Error('timed out')));
  try {
    return await Promise.race([task(over.signal), timeUp]);
  } finally {
    over.abort();
  }
}

/** Waits for a time, or until a signal is aborted. @param {number} ms @param {...AbortSignal} signals @returns {Promise<void>} */
function sleep(ms, ...signals) {
  return new Promise((resolve) => {
    const end = () => {
      clearTimeout(timer);
      signals.forEach((signal) => signal.removeEventListener('abort', end));
      resolve();
    };
    const timer = setTimeout(end, signals.some((signal) => signal.aborted) ? 0 : ms);
    signals.forEach((signal) => signal.addEventListener('abort', end));
  });
}

/** About 1 s, 2 s, 4 s and then 8 s, spread so that pages do not come back together. @param {number} failures */
function backoff(failures) {
  return 1000 * 2 ** Math.min(failures - 1, 3) * (0.75 + Math.random() / 2);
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

/** crypto.randomUUID is missing on a plain HTTP page. */
function randomId() {
  return [...crypto.getRandomValues(new Uint32Array(4))].map((n) => n.toString(16).padStart(8, '0')).join('');
}
