// Random replies, each played twice: to a page that stays, and to one that reloads on the way.

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lastAssistantMessageIsCompleteWithApprovalResponses, lastAssistantMessageIsCompleteWithToolCalls } from 'ai';
import { newSession, post, take } from './backend.js';
import { Page } from './page.js';

const SEEDS = 20;
const MOVES = 14;

/** Both of the SDK's settings, as a page that has tools of its own combines them. */
const options = {
  sendAutomaticallyWhen: (chat) =>
    lastAssistantMessageIsCompleteWithApprovalResponses(chat) || lastAssistantMessageIsCompleteWithToolCalls(chat),
};

/** Returns a function that picks one of its arguments, by the Park-Miller generator. */
function chooser(seed) {
  let state = seed * 1_000_003;
  return (...choices) => {
    state = (state * 48_271) % 2_147_483_647;
    return choices[Math.floor((state / 2_147_483_647) * choices.length)];
  };
}

/** Makes a script, and the outcome of each of its calls by the number in the call's input. */
function compose(seed) {
  const pick = chooser(seed);
  const moves = [];
  const outcomes = new Map();
  let open = [];
  const newCall = () => {
    const call = { id: pick('call_0', 'call_1', 'call_2'), name: pick('get_post', 'delete_post'), input: { n: outcomes.size } };
    outcomes.set(call.input.n, 'input-available');
    open = [...open.filter(({ id }) => id !== call.id), call]; // a call whose id is used again gets no result
    return call;
  };
  while (moves.length < MOVES) {
    const kind = pick('delta', 'reasoning', 'data', 'call', 'call', 'call', 'result', 'result', 'pause', 'pause', 'operator', 'reload');
    if (kind === 'call') {
      moves.push({ kind, call: newCall() });
    } else if (kind === 'result' && open.length > 0) {
      const call = pick(...open);
      open = open.filter((other) => other !== call);
      if (outcomes.get(call.input.n) !== 'output-denied') outcomes.set(call.input.n, 'output-available');
      moves.push({ kind, call });
    } else if (kind === 'pause') {
      const call = pick(null, ...open.filter(({ asked }) => !asked)) ?? newCall();
      const approved = pick(true, true, false);
      moves.push({ kind, call: { ...call }, approved, reload: pick(true, false) });
      call.asked = true;
      if (!approved) outcomes.set(call.input.n, 'output-denied');
    } else if (kind !== 'result') {
      moves.push({ kind, text: `${moves.length} ` });
    }
  }
  return { moves, outcomes };
}

/** One conversation, with its page and its worker. */
class Player {
  constructor(reloads) {
    this.reloads = reloads;
  }

  /** Plays a script, and returns the reply as the last page has it. */
  async play(moves) {
    this.session = await newSession();
    this.page = new Page(this.session, [], options);
    this.streamed = this.page.sendMessage({ text: 'go' });
    this.job = await take('go');
    for (const move of moves) await this[move.kind](move);
    await this.job.finish();
    await this.idle();
    assert.equal(this.page.messages.length, 2);
    assert.ok(!options.sendAutomaticallyWhen(this.page), 'the page would send the reply again');
    return this.page.lastMessage.parts.map(({ type, state, toolCallId, text, input, output, data }) => (
      { type, state, toolCallId, text, input, output, status: data?.status }
    ));
  }

  async idle() {
    await this.streamed;
    await this.page.until(() => ['ready', 'error'].includes(this.page.status));
    assert.ifError(this.page.error);
  }

  delta({ text }) {
    return this.job.say(text);
  }

  reasoning({ text }) {
    return this.job.call('events', { type: 'reasoning', message: text });
  }

  data({ text }) {
    return this.job.emit('progress', { text });
  }

  call({ call: { id, name, input } }) {
    return this.job.emit('tool_call', { id, name, input });
  }

  result({ call: { id, input } }) {
    return this.job.emit('tool_result', { id, result: input });
  }

  async reload() {
    if (!this.reloads) return;
    await this.page.stop();
    this.page = await Page.load(this.session, options);
    this.streamed = this.page.catchUp();
  }

  async pause({ call: { id, name, input }, approved, reload }) {
    const { pause } = await this.job.call('pause', { request: { id, name, input } });
    if (reload) await this.reload();
    await this.idle();
    const { question } = this.page;
    assert.deepEqual([question.type, question.input, question.approval.id], [`tool-${name}`, input, pause.id]);
    await this.page.addToolApprovalResponse({ id: pause.id, approved });
    assert.ok(options.sendAutomaticallyWhen(this.page), 'the page would not send the answer');
    this.job = await take('go');
    assert.deepEqual([this.job.resumed.request, this.job.resumed.answer], [{ id, name, input }, { approved }]);
  }

  async operator() {
    const { pause } = await this.job.call('pause', { request: { name: 'refund' }, approver: 'operator' });
    await this.page.until(() => this.page.lastMessage.parts.some(({ data }) => data?.id === pause.id && data.status === 'waiting'));
    await post(`runs/${this.job.run_id}/resume`, { pause_id: pause.id, answer: { approved: true } });
    this.job = await take('go');
  }
}

for (let seed = 1; seed <= SEEDS; seed++) {
  test(`seed ${seed}`, { timeout: 45_000 }, async () => {
    const { moves, outcomes } = compose(seed);
    const stayed = await new Player(false).play(moves);
    assert.deepEqual(await new Player(true).play(moves), stayed);

    const written = moves.filter(({ kind }) => kind === 'delta').map(({ text }) => text);
    assert.equal(stayed.filter(({ type }) => type === 'text').map(({ text }) => text).join(''), written.join(''));
    const tools = stayed.filter(({ toolCallId }) => toolCallId);
    assert.equal(new Set(tools.map(({ toolCallId }) => toolCallId)).size, tools.length);
    assert.equal(new Set(tools.map(({ input }) => input.n)).size, outcomes.size);
    for (const { input, state, output } of tools) {
      assert.deepEqual([state, output], [outcomes.get(input.n), state === 'output-available' ? input : undefined]);
    }
  });
}
