import { errorOf } from './errors.js';

export const CALL_TIMEOUT_MS = 10_000;
export const RETRY_SECONDS = 30;

/**
 * Runs a task until it works, fails for good, or the deadline has passed.
 * @template T
 * @param {number} deadline By `performance.now()`.
 * @param {AbortSignal} closed
 * @param {() => Promise<T>} task
 * @returns {Promise<T>}
 */
export async function retryUntil(deadline, closed, task) {
  for (let failures = 1; ; failures++) {
    try {
      return await task();
    } catch (cause) {
      const error = errorOf(cause);
      if (!error.temporary || closed.aborted || performance.now() >= deadline) throw error;
      await sleep(Math.min(backoff(failures), deadline - performance.now()), closed);
    }
  }
}

/**
 * Runs a task until its time is up or `closed` is aborted, whether or not the task heeds its signal.
 * @template T
 * @param {number} ms
 * @param {AbortSignal} closed
 * @param {(signal: AbortSignal) => Promise<T>} task
 * @returns {Promise<T>}
 */
export async function within(ms, closed, task) {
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
export function sleep(ms, ...signals) {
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
export function backoff(failures) {
  return 1000 * 2 ** Math.min(failures - 1, 3) * (0.75 + Math.random() / 2);
}
