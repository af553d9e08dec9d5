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
    if (['closed', 'queue_full', 'too_many_sessions'].includes(this.code)) return false;
    return [0, 408, 423, 429].includes(this.status) || this.status >= 500;
  }
}

/** Reads a problem document, a WordPress REST error or a proxy's page. @param {Response} response */
export async function refusalOf(response) {
  const { code, detail, message } = (await response.json().catch(() => null)) ?? {};
  return new RunctlError(detail ?? message ?? `The server answered ${response.status}.`, code ?? 'http_error', response.status);
}

/** @param {unknown} cause */
export function errorOf(cause) {
  return cause instanceof RunctlError ? cause : new RunctlError('The server cannot be reached.', 'unreachable', 0, { cause });
}

/** Whether a call worked, if the only other outcome is that refusal. @param {string} code @param {Promise<unknown>} call */
export function unless(code, call) {
  return call.then(() => true, (error) => (error.code === code ? false : Promise.reject(error)));
}
