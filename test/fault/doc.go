// Package fault calls real replicas while things break, and checks what they
// answered against a model.
//
// Work comes in rounds. In a round a few clients race on one new thing: a
// session's queue, a session's jobs, a run id, a lease or some slots. When they
// are done, porcupine must find an order of their calls that respects real time
// and in which the model gives the same answers. The history is then dropped, so
// a long run costs no memory.
//
// Beside those rounds run conversations, whose messages only woken worker
// processes answer. Their handlers record steps, ask for approvals and call a
// model, while the owner follows the session's stream. Every message must come
// to an end, with no effect repeated, no event missed and no usage lost.
//
// A refusal that asks for a retry (423 lock_timeout, 429, 503) claims that the
// call did nothing, so it is left out of the history, and an effect would show.
// A try that got outcome_unknown or no reply may take effect at any later time,
// or never.
//
// The short run has been seen to fail without each of these safeguards: the
// mutex; the create-only INSERT; a lease's conditional write; the owner check;
// the check of row counts before COMMIT; asking the source at a take and at a
// resume; voiding the claim token at a pause; recognising a stored seq; a take's
// receipt; writing the index entry with the head; using a wake up at its take;
// the check of --wake-limit at a take; returning a stalled job's message; keeping
// a once that failed; refusing to begin a step after a cancel; and the limit on a
// provider's silence.
//
// It meets some moments of a model call only by chance, so tests in test/api/infer
// arrange them: TestEachCommitMayLoseItsReply for an append or an end that is
// repeated, and those in stop_test.go for a cancel.
//
// The seed fixes each round's choices and the order of faults, but not how
// processes interleave. A failure therefore prints the whole history. With go
// test's -artifacts flag, the replicas' logs and a failed run's rows are kept.
package fault
