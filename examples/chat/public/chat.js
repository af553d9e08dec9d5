// What the visitor does becomes a call of the session, and the session's state is drawn by view.js.

import { connect } from 'runctl';
import { find, render, scrollToEnd } from './view.js';

const MAX_CHARACTERS = 2000;

const session = connect({ tokenUrl: 'token.php' });
const input = /** @type {HTMLTextAreaElement} */ (find('#message'));

/** @type {import('./view.js').SavedTurn[]} */
let transcript = [];
let transcriptRequested = false;
let connection = session.state.connection;

/** @type {import('./view.js').Actions} */
const actions = {
  withdraw: (id) => attempt(session.withdraw(id)),
  retry: (id) => attempt(session.retry(id)),
  answer: (pauseId, approved) => attempt(session.resume(pauseId, { approved })),
};

/** @param {string} text */
function showError(text) {
  find('#error').textContent = text;
}

/** @param {Promise<unknown>} call */
function attempt(call) {
  showError('');
  call.catch((error) => showError(error.message));
}

async function loadTranscript() {
  transcriptRequested = true;
  try {
    transcript = await (await fetch('transcript.php')).json();
    render(session.state, transcript, actions);
  } catch {
    setTimeout(loadTranscript, 2000);
  }
}

async function send() {
  const text = input.value.trim();
  const length = [...text].length;
  if (length === 0) return;
  if (length > MAX_CHARACTERS) {
    showError(`A message may have ${MAX_CHARACTERS.toLocaleString('en')} characters, and this has ${length.toLocaleString('en')}.`);
    return;
  }
  showError('');
  input.value = '';
  scrollToEnd();
  try {
    await session.send(text);
  } catch (error) {
    input.value = `${text}\n${input.value}`.trim();
    showError(`${/** @type {Error} */ (error).message} Your message is back in the box.`);
  }
}

session.subscribe((state) => {
  if (state.connection === 'closed') showError(state.error?.message ?? '');
  else if (connection === 'reconnecting' && state.connection === 'open') showError('');
  connection = state.connection;
  // Only once the stream is open, so that no turn can fall between the two.
  if (connection === 'open' && !transcriptRequested) loadTranscript();
  render(state, transcript, actions);
});

find('#composer').addEventListener('submit', (event) => {
  event.preventDefault();
  send();
});
input.addEventListener('keydown', (event) => {
  if (event.key !== 'Enter' || event.shiftKey || event.isComposing) return;
  event.preventDefault();
  send();
});
find('#send').removeAttribute('disabled');

find('#cancel').onclick = () => attempt(session.cancel());
document.onkeydown = (event) => {
  if (event.key === 'Escape' && !event.repeat && !event.isComposing) attempt(session.cancel());
};

// By a double click's second half, another message's button may be under the pointer.
document.addEventListener('click', (event) => event.detail > 1 && event.stopPropagation(), { capture: true });

window.onbeforeunload = (event) => {
  if (session.state.pending.length > 0) event.preventDefault();
};
