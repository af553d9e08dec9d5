// The page keeps no state of its own: all that it shows is read from runctl, with a browser token.
// Text reaches the document only through textContent and text nodes, so HTML in a message stays text.

const $ = (id) => document.getElementById(id);
const pause = () => new Promise((resolve) => setTimeout(resolve, 1000));

let access; // {url, session_id, token}
let activeRunId = null;
let queueVersion = 0;

async function signIn() {
  const response = await fetch('token.php', { method: 'POST' });
  if (!response.ok) throw new Error('Could not get a token.');
  access = await response.json();
}

async function api(method, path, body, mayRenew = true) {
  const response = await fetch(`${access.url}/v1${path}`, {
    method,
    headers: { Authorization: `Bearer ${access.token}`, ...(body && { 'Content-Type': 'application/json' }) },
    body: body && JSON.stringify(body),
  });
  if (response.status === 401 && mayRenew) {
    await signIn();
    return api(method, path, body, false);
  }
  const reply = response.status === 204 ? null : await response.json();
  if (!response.ok) throw new Error(reply.detail);
  return reply;
}

const sessionPath = () => `/sessions/${encodeURIComponent(access.session_id)}`;
const runPath = (runId) => `/runs/${encodeURIComponent(runId)}`;

/** Runs an action, and shows its failure, if any. */
async function attempt(action) {
  $('error').textContent = '';
  try {
    await action();
  } catch (error) {
    $('error').textContent = error.message;
  }
}

function element(tag, className, textContent = '') {
  return Object.assign(document.createElement(tag), { className, textContent });
}

function say(className, text) {
  return $('log').appendChild(element('p', className, text));
}

function showStatus(status, runId = null) {
  activeRunId = runId;
  $('status').textContent = $('status').dataset.status = status;
  if (!runId && document.activeElement === $('cancel')) $('message').focus();
  $('cancel').disabled = !runId;
}

async function showQueue() {
  const version = ++queueVersion;
  const { messages } = await api('GET', `${sessionPath()}/messages`);
  if (version !== queueVersion) return; // A later answer is on its way.

  // Rows that stay are left in place, so that they keep the keyboard's focus.
  const rows = new Map([...$('queue').children].map((row) => [row.dataset.id, row]));
  for (const message of messages) {
    if (!rows.delete(message.queued_message_id)) $('queue').append(queueRow(message));
  }
  for (const row of rows.values()) {
    if (row.contains(document.activeElement)) $('message').focus();
    row.remove();
  }
  $('waiting').hidden = messages.length === 0;
  $('log').scrollTop = $('log').scrollHeight;
}

function queueRow({ queued_message_id: id, message }) {
  const button = element('button', '', 'Withdraw');
  button.ariaLabel = `Withdraw: ${message}`;
  button.onclick = () => attempt(() => api('DELETE', `${sessionPath()}/messages/${id}`).finally(showQueue));
  const row = element('li', '');
  row.dataset.id = id;
  row.append(element('span', '', message), button);
  return row;
}

/** Returns a function that draws each of a run's events. */
function renderer(runId) {
  let reply = null;
  const endReply = () => {
    reply?.removeAttribute('aria-busy');
    reply = null;
  };
  return ({ type, message, metadata }) => {
    if (type === 'run_started') {
      showStatus('running', runId);
    } else if (type === 'cancel_requested') {
      showStatus('cancelling');
    } else if (type === 'prompt') {
      endReply();
      say('user', message);
      attempt(showQueue);
    } else if (type === 'delta') {
      reply ??= say('reply');
      reply.ariaBusy = 'true'; // A screen reader waits for the whole reply.
      reply.append(message);
    } else if (type === 'run_finished') {
      endReply();
      if (metadata.status !== 'completed') say('note', `Run ${metadata.status}`);
      showStatus('idle');
    }
    $('log').scrollTop = $('log').scrollHeight;
  };
}

/** Streams a run from its first event to its last. */
async function follow(runId) {
  const render = renderer(runId);
  let next = 0;
  const stream = () => new Promise((resolve) => {
    const source = new EventSource(`${access.url}/v1${runPath(runId)}/events?access_token=${access.token}`);
    source.onmessage = ({ data }) => {
      const event = JSON.parse(data);
      if (Number(event.id) < next) return;
      next = Number(event.id) + 1;
      render(event);
      if (event.type === 'run_finished') {
        source.close();
        resolve(true);
      }
    };
    // EventSource resumes a broken stream by itself, but gives up on a refusal, as when the token has expired.
    source.onerror = () => source.readyState === EventSource.CLOSED && resolve(false);
  });
  while (!(await stream())) {
    await pause();
    await attempt(signIn);
  }
}

/** The runs after shownId, up to latestId, oldest first. */
async function runsSince(shownId, latestId) {
  const ids = [];
  for (let id = latestId; id && id !== shownId; id = (await api('GET', runPath(id))).metadata.previous) {
    ids.unshift(id);
  }
  return ids;
}

async function watch() {
  let shownId = null;
  for (;;) {
    try {
      if (!access) await signIn();
      await showQueue();
      if (shownId) showStatus('idle');
      const wait = shownId ? `?wait_seconds=25&since_run_id=${encodeURIComponent(shownId)}` : '';
      const session = await api('GET', sessionPath() + wait);
      for (const runId of await runsSince(shownId, session.latest_run_id)) {
        await follow(runId);
        shownId = runId;
      }
    } catch {
      showStatus('reconnecting');
      await pause();
    }
  }
}

$('composer').onsubmit = (event) => {
  event.preventDefault();
  const message = $('message').value;
  $('message').value = '';
  attempt(async () => {
    try {
      await api('POST', `${sessionPath()}/messages`, { message });
    } catch (error) {
      $('message').value ||= message;
      throw error;
    }
    await showQueue();
  });
};

const cancel = () => activeRunId && attempt(() => api('POST', `${runPath(activeRunId)}/cancel`));
$('cancel').onclick = cancel;
document.onkeydown = (event) => {
  if (event.key === 'Escape' && !event.isComposing) cancel();
};

watch();
