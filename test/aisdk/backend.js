// A site's backend and its worker, which call runctl with the API key.

import assert from 'node:assert/strict';
import { env } from 'node:process';

export async function post(path, body) {
  const response = await fetch(`${env.RUNCTL_URL}/v1/${path}`, {
    method: 'POST',
    headers: { 'Runctl-Key': env.RUNCTL_API_KEY, 'Runctl-Owner': 'user:7' },
    body: JSON.stringify(body),
  });
  const text = await response.text();
  assert.ok(response.ok && text, `${path}: ${response.status} ${text}`);
  return JSON.parse(text);
}

/** Makes a session, whose id needs escaping, and returns what the manual's functions take. */
export async function newSession() {
  const { session_id } = await post('sessions', { session_id: `chat/${crypto.randomUUID()}` });
  const { token } = await post('tokens', { session_id, allow: ['resume'] });
  return { url: env.RUNCTL_URL, sessionId: session_id, getToken: async () => token };
}

/** Waits for the next job, which must be for that text. */
export async function take(text) {
  const job = await post('jobs/take', { wait_seconds: 30 });
  assert.equal(job.message.message, text);
  const call = (route, body) => post(`runs/${job.run_id}/${route}`, { claim_token: job.claim_token, ...body });
  return {
    ...job,
    call,
    say: (message) => call('events', { type: 'delta', message }),
    emit: (type, metadata) => call('events', { type, metadata }),
    finish: (body) => call('finish', body),
  };
}

export async function answer(text, reply) {
  const job = await take(text);
  await job.say(reply);
  await job.finish();
}
