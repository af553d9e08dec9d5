// aisdk_test.go runs this. The tests share one site's jobs, so they run one after another.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { answer, newSession, take } from './backend.js';
import { Page } from './page.js';

const DELETE = { id: 'call-1', name: 'delete_post', input: { post: 7 } };

function scenario(name, body) {
  test(name, { timeout: 45_000 }, async () => {
    const session = await newSession();
    await body(new Page(session), session);
  });
}

function shows(page, ...lines) {
  assert.ifError(page.error);
  assert.deepEqual(page.lines, lines);
}

async function exchange(page, text, reply) {
  await Promise.all([page.sendMessage({ text }), answer(text, reply)]);
}

async function pause(page) {
  const sent = page.sendMessage({ text: 'delete' });
  const job = await take('delete');
  await job.say('May I?');
  await job.call('pause', { request: DELETE });
  await sent;
  shows(page, 'delete', 'May I?[tool-delete_post approval-requested]');
}

/** Answers the page's pause, and has the next worker give a result and a last word. */
async function respond(page, response) {
  const ended = new Promise((resolve) => { page.onFinish = resolve; });
  await page.addToolApprovalResponse({ id: page.lastMessage.parts.at(-1).approval.id, ...response });
  const job = await take('delete');
  assert.deepEqual(job.resumed.answer, response);
  await job.emit('tool_result', { id: DELETE.id, result: 'gone' });
  await job.say('Done.');
  await job.finish();
  await ended;
}

scenario('a reply, with a file and context', async (page) => {
  const file = { type: 'file', mediaType: 'text/plain', url: 'data:,a' };
  const sent = page.sendMessage({ text: 'hi', files: [file] }, { body: { agent: 'editor' } });
  const job = await take('hi');
  assert.deepEqual([job.message.attachments, job.message.client_context, job.message.agent], [[file], { agent: 'editor' }, 'editor']);
  await job.call('events', { type: 'reasoning', message: 'hm' });
  await job.say('Hel');
  await page.until(() => page.lines[1]?.endsWith('Hel'));
  await job.say('lo');
  await job.emit('usage', { input_tokens: 3 });
  await job.finish();
  await sent;
  shows(page, '[file]hi', '[reasoning done]Hello[data-usage]');
  assert.deepEqual(page.lastMessage.metadata, { queued_message_id: job.message.queued_message_id, run_id: job.run_id });
});

scenario('a tool call', async (page) => {
  const sent = page.sendMessage({ text: 'find' });
  const job = await take('find');
  await job.emit('tool_call', { id: 'c', name: 'search', input: { q: 'cats' } });
  await job.emit('tool_result', { id: 'c', result: { hits: 2 } });
  await job.say('Two.');
  await job.finish();
  await sent;
  shows(page, 'find', '[tool-search output-available]Two.');
  const [, { input, output }] = page.lastMessage.parts;
  assert.deepEqual([input, output], [{ q: 'cats' }, { hits: 2 }]);
});

scenario('an approval', async (page) => {
  await pause(page);
  await respond(page, { approved: true });
  shows(page, 'delete', 'May I?[tool-delete_post output-available]Done.');
});

scenario('a refusal', async (page) => {
  await pause(page);
  await respond(page, { approved: false, reason: 'no' });
  shows(page, 'delete', 'May I?[tool-delete_post output-denied]Done.');
});

scenario('an approval after a reload, and a stale one in the first tab', async (page, session) => {
  await pause(page);
  const reloaded = new Page(session, page.messages.slice(0, 1));
  await reloaded.resumeStream();
  await respond(reloaded, { approved: true });
  shows(reloaded, 'delete', 'May I?[tool-delete_post output-available]Done.');

  const refused = new Promise((resolve) => { page.onError = resolve; });
  await page.addToolApprovalResponse({ id: page.lastMessage.parts.at(-1).approval.id, approved: true });
  assert.equal(JSON.parse((await refused).message).code, 'status_changed');
});

scenario('a new message in place of an approval', async (page) => {
  await pause(page);
  await exchange(page, 'never mind', 'Fine.');
  assert.deepEqual(page.lines.slice(2), ['never mind', 'Fine.']);
});

scenario('a reload', async (page, session) => {
  const sent = page.sendMessage({ text: 'hi' });
  const job = await take('hi');
  await job.say('one ');
  await page.until(() => page.lines[1] === 'one ');
  await page.stop();
  await sent;

  const reloaded = new Page(session, page.messages.slice(0, 1));
  const resumed = reloaded.resumeStream();
  await reloaded.until(() => reloaded.lines[1] === 'one ');
  await job.say('two');
  await job.finish();
  await resumed;
  shows(reloaded, 'hi', 'one two');
  await reloaded.resumeStream();
  shows(reloaded, 'hi', 'one two');
});

scenario('an edit and a regenerate', async (page) => {
  await exchange(page, 'cats', 'Meow.');
  await Promise.all([page.sendMessage({ text: 'dogs', messageId: page.messages[0].id }), answer('dogs', 'Woof.')]);
  shows(page, 'dogs', 'Woof.');
  await Promise.all([page.regenerate(), answer('dogs', 'Bark.')]);
  shows(page, 'dogs', 'Bark.');
});

scenario('a cancel while the message waits, and while it runs', async (page) => {
  let sent = page.sendMessage({ text: 'waits' });
  await page.until(() => page.lastMessage?.metadata?.queued_message_id);
  await page.cancel();
  await sent;

  sent = page.sendMessage({ text: 'runs' });
  const job = await take('runs');
  await job.say('so far');
  await page.until(() => page.lines[3] === 'so far');
  await page.cancel();
  assert.equal((await job.call('heartbeat')).status, 'cancelling');
  await job.finish({ status: 'cancelled' });
  await sent;
  shows(page, 'waits', '', 'runs', 'so far');
});

scenario('failures', async (page) => {
  const failed = { status: 'failed', error: 'for operators', retry_after_seconds: 0 };
  const sent = page.sendMessage({ text: 'hi' });
  await (await take('hi')).finish(failed);
  let job = await take('hi');
  await job.say('half');
  await job.finish(failed);
  await sent;
  assert.deepEqual([page.error?.message, page.lines], ['The reply failed, and is being tried again.', ['hi', 'half']]);

  const joined = page.regenerate();
  await page.until(() => page.messages.length === 2);
  job = await take('hi');
  assert.equal(job.message.attempt, 3);
  await job.finish(failed);
  await joined;
  assert.equal(page.error?.message, 'The reply failed.');

  await Promise.all([page.regenerate(), answer('hi', 'whole')]);
  shows(page, 'hi', 'whole');
});
