// A worker on the types that openapi-typescript makes from openapi.yaml. `make lint-api` compiles it, and nothing runs it.

import createClient from 'openapi-fetch';
import type { paths } from '../../.cache/openapi.js';

const api = createClient<paths>();

export async function send(session_id: string, message: string): Promise<string | undefined> {
  const params = { path: { session_id }, header: { 'Runctl-Owner': 'user:7' } };
  // @ts-expect-error The types must refuse a call that the server would.
  await api.POST('/v1/sessions/{session_id}/messages', { params, body: { without_run: true } });
  const { data } = await api.POST('/v1/sessions/{session_id}/messages', { params, body: { message, without_run: true } });
  return data?.queued_message_id;
}

export async function work(): Promise<string | undefined> {
  const { data: job, error } = await api.POST('/v1/jobs/take', { body: { wait_seconds: 30 } });
  if (!job) return error?.code;
  const { run_id, claim_token, message } = job;
  const params = { path: { run_id }, header: { 'Runctl-Owner': job.owner ?? undefined } };
  if (!job.resumed) {
    const { data } = await api.POST('/v1/runs/{run_id}/pause', { params, body: { claim_token, request: { name: 'echo' } } });
    return data?.pause?.id;
  }
  await api.POST('/v1/runs/{run_id}/events', { params, body: { claim_token, type: 'delta', message: message.message } });
  const { data } = await api.POST('/v1/runs/{run_id}/finish', { params, body: { claim_token, status: 'completed' } });
  return data?.status;
}
