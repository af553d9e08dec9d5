// aisdk_test.go runs this. The tests share one site's jobs, so they run one after another.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lastAssistantMessageIsCompleteWithToolCalls } from 'ai';
import { answer, newSession, post, take } from './backend.js';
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
  await page.addToolApprovalResponse({ id: page.question.approval.id, ...response });
  const job = await take('delete');
  assert.deepEqual(job.resumed.answer, response);
  await job.emit('tool_result', { id: DELETE.id, result: 'gone' });
  await job.say('Done.');
  await job.finish();
  await ended;
}

scenario('a reply, with a file and context', async (page) => {
  const file = { type: 'file', mediaType: 'text/plain', url: 'https://example.com/a.txt' };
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

scenario('a photo that is too large, and context that is cut through an emoji', async (page) => {
  const photo = { type: 'file', mediaType: 'image/jpeg', url: `data:image/jpeg;base64,${'A'.repeat(4_000_000)}` };
  await page.sendMessage({ text: 'what is this?', files: [photo] });
  assert.match(JSON.parse(page.error.message).detail, /upload a file elsewhere and send its URL/);

  const sent = page.sendMessage({ text: 'hi' }, { body: { selection: 'a😀'.slice(0, 2) } });
  const job = await take('hi');
  assert.deepEqual(job.message.client_context, { selection: 'a\ufffd' });
  await job.finish();
  await sent;
  assert.ifError(page.error);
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

scenario('a tool call is not sent back under the usual setting', async (_, session) => {
  const page = new Page(session, [], { sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithToolCalls });
  const sent = page.sendMessage({ text: 'find' });
  const job = await take('find');
  await job.emit('tool_call', { id: 'c', name: 'search' });
  await job.emit('tool_result', { id: 'c' });
  await job.finish();
  await sent;
  shows(page, 'find', '[tool-search output-available]');
});

scenario('an approval after more than 1 MiB of results', async (page) => {
  const sent = page.sendMessage({ text: 'delete' });
  const job = await take('delete');
  for (let i = 0; i < 20; i++) {
    await job.emit('tool_call', { id: DELETE.id, name: 'get_post' });
    await job.emit('tool_result', { id: DELETE.id, result: 'x'.repeat(55_000) });
  }
  await job.call('pause', { request: DELETE });
  await sent;
  await respond(page, { approved: true });
  shows(page, 'delete', `${'[tool-get_post output-available]'.repeat(20)}[tool-delete_post output-available]Done.`);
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
  const reloaded = await Page.load(session);
  await reloaded.catchUp();
  await respond(reloaded, { approved: true });
  shows(reloaded, 'delete', 'May I?[tool-delete_post output-available]Done.');

  const refused = new Promise((resolve) => { page.onError = resolve; });
  await page.addToolApprovalResponse({ id: page.question.approval.id, approved: true });
  assert.equal(JSON.parse((await refused).message).code, 'status_changed');
});

scenario('a new message in place of an approval', async (page) => {
  await pause(page);
  await exchange(page, 'never mind', 'Fine.');
  assert.deepEqual(page.lines.slice(2), ['never mind', 'Fine.']);
});

scenario('a reload, on a page that keeps its own history', async (page, session) => {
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

scenario('a reload in mid-reply shows the earlier turns, and a message that waits', async (page, session) => {
  await exchange(page, 'cats', 'Meow.');
  const sent = page.sendMessage({ text: 'count' });
  const job = await take('count');
  await job.say('one ');
  await page.stop();
  await sent;
  await post(`sessions/${encodeURIComponent(session.sessionId)}/messages`, { message: 'dogs' });

  const reloaded = await Page.load(session);
  shows(reloaded, 'cats', 'Meow.', 'count', 'one ', 'dogs', '');
  const caughtUp = reloaded.catchUp();
  await job.say('two');
  await reloaded.until(() => reloaded.lines[3] === 'one two');
  await job.finish();
  await answer('dogs', 'Woof.');
  await caughtUp;
  shows(reloaded, 'cats', 'Meow.', 'count', 'one two', 'dogs', 'Woof.');
});

scenario('a reply that ends while the page is not listening', async (page, session) => {
  const sent = page.sendMessage({ text: 'count' });
  const job = await take('count');
  await job.say('one ');
  await page.until(() => page.lines[1] === 'one ');
  await page.stop();
  await sent;
  const reloaded = await Page.load(session);
  await job.say('two');
  await job.finish();

  for (const late of [page, reloaded]) {
    await late.catchUp();
    shows(late, 'count', 'one two');
  }
});

scenario('a regenerate after a reload retries the failed message', async (page, session) => {
  const sent = page.sendMessage({ text: 'hi' });
  const first = await take('hi');
  await first.say('half');
  await first.finish({ status: 'failed', retry: false });
  await sent;

  const reloaded = await Page.load(session);
  await reloaded.catchUp();
  assert.deepEqual([reloaded.error?.message, reloaded.lines], ['The reply failed.', ['hi', 'half']]);
  await Promise.all([reloaded.regenerate(), answer('hi', 'whole')]);
  assert.equal(reloaded.lastMessage.id, first.message.queued_message_id);
  shows(await Page.load(session), 'hi', 'whole');
});

scenario('catching up with the next attempt', async (page) => {
  const sent = page.sendMessage({ text: 'hi' });
  const job = await take('hi');
  await job.say('half');
  await job.finish({ status: 'failed', retry_after_seconds: 0 });
  await sent;
  await Promise.all([page.catchUp(), answer('hi', 'whole')]);
  shows(page, 'hi', 'whole');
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
