/** @import { Run, RunEvent, Tool } from '../../runctl.js' */

/** @param {string} id @returns {Run} */
function newRun(id) {
  return {
    id, status: 'running', messageId: null, message: '', attempt: 1, reply: '', tools: [], pause: null, willRetry: false, truncated: false,
  };
}

/** Returns a run as it is after one of its events. @param {RunEvent} event @param {Run} [run] @returns {Run} */
export function runAfter({ run_id: id, type, message, metadata }, run = newRun(id)) {
  switch (type) {
    case 'run_started':
      return { ...run, status: metadata.status, messageId: metadata.message_id ?? null, message, attempt: metadata.attempt ?? 1 };
    case 'delta':
      return { ...run, reply: run.reply + message };
    case 'tool_call':
      return typeof metadata?.name === 'string' ? { ...run, tools: [...run.tools, toolOf(metadata)] } : run;
    case 'tool_result': {
      // Some models number their calls afresh in each turn, so an id means the latest call that has it.
      const call = run.tools.filter((tool) => tool.id === metadata?.id).at(-1);
      return { ...run, tools: run.tools.map((tool) => (tool === call ? { ...tool, result: metadata.result ?? null } : tool)) };
    }
    case 'status_changed':
    case 'cancel_requested':
    case 'run_finished':
      return {
        ...run,
        status: metadata.status,
        pause: metadata.pause ? { request: {}, approver: 'owner', ...metadata.pause } : null,
        willRetry: metadata.will_retry === true,
      };
    default:
      return run;
  }
}

/** Returns the run of a turn as the server lists it. @param {Record<string, any>} turn @returns {Run} */
export function runOfTurn({ run_id: id, status, message_id: messageId, message, attempt, reply, tools, truncated }) {
  return { ...newRun(id), status, messageId, message, attempt, reply, tools: tools.map(toolOf), truncated };
}

/** @param {Record<string, any>} call @returns {Tool} */
function toolOf({ id = '', name, label, input, result = null }) {
  return { id, name, label, input: input ?? {}, result };
}
