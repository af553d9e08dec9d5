/** @typedef {typeof ENGLISH} Words */

/** All that the element says. Its `words` attribute replaces any of them. */
const ENGLISH = {
  conversation: 'Conversation',
  message: 'Message',
  placeholder: 'Write a message',
  send: 'Send',
  stop: 'Stop',
  newChat: 'New chat',
  earlier: 'Show earlier messages',
  empty: 'How can I help?',

  you: 'You',
  assistant: 'Assistant',
  tool: 'Tool: {name}',
  approval: 'Allow {name}?',
  approvalUnnamed: 'Allow this?',
  approve: 'Approve',
  refuse: 'Refuse',
  retry: 'Retry',
  withdraw: 'Withdraw',

  connecting: 'Connecting…',
  reconnecting: 'Chat is unavailable just now. Trying again…',
  sending: 'Sending…',
  queued: 'Queued',
  waiting: 'Waiting for the assistant…',
  answering: 'Answering…',
  waitingForYou: 'Waiting for your answer',
  waitingForStaff: 'Waiting for our staff to approve this.',
  stopping: 'Stopping…',

  stopped: 'Stopped.',
  retrying: 'Something went wrong. Trying again…',
  failed: 'This message could not be answered.',
  failedForStaff: 'This message could not be answered. Please ask our staff for help.',
  budget: 'The chat has reached its limit for today. Please try again tomorrow.',
  truncated: 'The rest of this reply is too long to show.',

  unavailable: 'Chat is unavailable just now. Please try again later.',
  forbidden: 'Please log in to chat.',
  tooMany: 'There are too many messages just now. Please try again later.',
  tooLong: 'A message may have {max} characters, and this one has {length}.',
  tooLarge: 'This message is too long.',
  notSent: 'Your message is back in the box.',
  lateAnswer: 'That request is no longer waiting for an answer.',
  lateWithdraw: 'Too late: that message is no longer waiting.',
  lateRetry: 'That message can no longer be retried.',
};

/** @param {string} [json] The `words` attribute. @returns {Words} */
export function wordsOf(json = '{}') {
  try {
    return { ...ENGLISH, ...JSON.parse(json) };
  } catch (cause) {
    reportError(new TypeError('runctl: the words of <runctl-chat> are not JSON', { cause }));
    return ENGLISH;
  }
}

/** Puts values in place of a sentence's `{name}` marks. @param {string} sentence @param {Record<string, string>} values */
export function fill(sentence, values) {
  return sentence.replace(/\{(\w+)\}/g, (mark, name) => values[name] ?? mark);
}

/** Says why a call failed. The error's own message is for developers. @param {Words} words @param {any} error */
export function explain(words, error) {
  switch (error?.status) {
    case 401:
    case 403:
      // runctl's own refusals are not about a login.
      return ['scope_forbidden', 'owner_forbidden', 'unauthenticated'].includes(error.code) ? words.unavailable : words.forbidden;
    case 413:
      return words.tooLarge;
    case 429:
      return words.tooMany;
    default:
      return words.unavailable;
  }
}
