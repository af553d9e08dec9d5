openapi: 3.0.3
info:
  title: runctl
  version: "1"
  license: {name: MIT, url: "https://opensource.org/license/mit"}
  description: |
    Run control for AI chat on WordPress: start a run once, queue follow-up messages, claim each once, and hold leases.

    **Calling.** Send `Authorization: Bearer` with an API key, and name the principal that you act for in `Runctl-Owner`.
    A browser sends a token from `POST /v1/tokens` and nothing else. Where a host strips `Authorization`, send the key or token in `Runctl-Key`.

    **Trying it.** Give an API key under Authorize. On a server with `--sessions builtin` and no worker, the examples then work from top to bottom; the few that need an earlier call again say so.
    The page at `/docs` replaces `LAST_RUN_ID`, `LAST_CLAIM_TOKEN` and the like with the value from the last reply that had that field.
    A call that the page cannot show, such as a stream, has a `curl` line in place of its button.

    **Proxies.** A proxy that decodes paths can turn one id into another. With an API key, repeat the percent-encoded path in `Runctl-Path`,
    from `/v1/` on and without the query, and the server routes by that. This page does so for you.

    **Input.** A body is a JSON object, which may come as `text/plain`, or flat form fields. `null` is an absent field, `[]` is an empty object, a whole number may be an id,
    and a number or boolean may be a string. An unknown field is an error. Ids are compared byte for byte, and percent-encoded in paths.

    **Errors** are RFC 9457 problems with a `code`, listed in the `Problem` schema. An error means that the call did nothing, except for `outcome_unknown`.

    **Request ids.** Every reply has `X-Request-Id`, which is also in the server's log. Send your own to have it used.

    | Limit | Value | Reply when exceeded |
    | --- | --- | --- |
    | Request body | 1 MiB, and 8 MiB for a model call | 413 `too_large` |
    | JSON nesting | 64 | 400 `invalid_request` |
    | An id, owner key or lease name | 255 bytes | 400 |
    | A session's queue | 1,000 messages, 8 MiB (256 KiB on the `agents-api` layout) | 429 `queue_full` |
    | A session's active runs | 10,000 | 429 `overloaded` |
    | A run's events | 10,000, each 64 KiB | 413 `too_large` |
servers:
  - url: .
    description: Where this document is served, which may be under a sub-path.
security:
  - apiKey: []
  - runctlKey: []
tags:
  - name: Sessions
    description: A session is one conversation. The session source says who owns it, and is asked on every call.
  - name: Runs
    description: A run is one attempt to answer. A call for another owner's run is refused with 404, as if the run did not exist.
  - name: Messages
    description: Follow-up messages wait in their session, in order, until a worker claims them.
  - name: Jobs
    description: |
      A job is a run that runctl starts to answer exactly one message. Its worker takes it, appends events and finishes it.
      Jobs need the `rows` layout. On `agents-api`, their routes and fields are 409 `layout_unsupported`.
  - name: Browsers
    description: Two translations of the runs' events, for pages. They need the `rows` layout.
  - name: Operators
    description: The state of the whole installation. Sessions that need attention are listed by `GET /v1/sessions`.
  - name: Leases
    description: Named locks with an expiry and a fence. They belong to a site and have no owner.
  - name: Service
    description: These need no key, and hold no user data.

paths:
  /v1/sessions:
    parameters:
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: createSession
      tags: [Sessions]
      summary: Create a session
      description: |
        Only for `--sessions builtin`. With any other source, sessions are created in the conversation store, and this call is refused with 405.
        Another owner's id is 403 `owner_forbidden`.
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                session_id: {type: string, minLength: 1, maxLength: 255, description: 'Generated if absent. It may not start with `pending:`.'}
                temporary: {type: boolean, default: false, description: "The sweeper removes the session once it has had no run or message stored for `--retention`. A session that exists stays as it was created."}
              example: {session_id: demo}
      responses:
        "201":
          description: Created, and owned by the caller.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SessionName"}
        "200":
          description: The caller already owns this session.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SessionName"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "405": {$ref: "#/components/responses/NotAllowed"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listSessions
      tags: [Sessions]
      summary: List sessions
      description: |
        Lists the sessions that have runs or messages, in one site or workspace or in all, and says what each waits for. `Runctl-Owner` is an optional filter.
        A page answers within about a second, and may be short or empty: go on until `cursor` is empty.
      parameters:
        - name: state
          in: query
          description: |
            `active`: a run is running or cancelling. `ready`: a take would get it, now or after its retry delay. `paused`: a run waits for a tool or a person.
            `failed`: a message has failed. `unattended`: messages wait and no run is active. `stalled`: the latest run stalled.

            On the `rows` layout the first three come from an index, and cost the same however many sessions are idle. On `agents-api`, `ready` and `failed` are 409 `layout_unsupported`.
          schema: {type: string, enum: [active, ready, paused, failed, unattended, stalled]}
        - name: all
          in: query
          description: Covers every site and workspace.
          schema: {type: boolean, default: false}
        - name: session_id
          in: query
          description: Lists only the session with this id. Without `all` and `state`, it is one read, and a corrupt session is 409 `state_corrupt`. With `all`, a site's own session that is corrupt is listed with the cause `corrupt`.
          schema: {$ref: "#/components/schemas/ID"}
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SessionPage"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: getSession
      tags: [Sessions]
      summary: Read a session
      description: The call is refused with 403 `owner_forbidden` if the session is missing, has another owner or is in another workspace.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      parameters:
        - name: since_run_id
          in: query
          description: With `wait_seconds`, wait until the latest run has a different id. An empty value waits for the first run.
          allowEmptyValue: true
          schema: {type: string}
        - $ref: "#/components/parameters/Wait"
      responses:
        "200":
          description: The session.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Session"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: eraseSession
      tags: [Sessions]
      summary: Erase a session
      description: |
        Erases the caller's runs, events, messages and replays in the session, and a `builtin` session itself, but never a WordPress post.
        It works after the source has forgotten the session. Run ids stay reserved.
        Their text has left the table when the reply is 204. After an error, repeat the call.
      parameters:
        - {name: session_id, in: path, required: true, schema: {$ref: "#/components/schemas/ID"}, example: an-old-session}
      responses:
        "204": {description: "Erased, or there was nothing to erase."}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/tokens:
    parameters:
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: createToken
      tags: [Sessions]
      summary: Make a browser token
      description: |
        The token is for one site, workspace, owner and session. It may read that session, its turns, its runs and their events; enqueue, list, withdraw and retry messages; and cancel.
        Any other route or session is 403 `scope_forbidden`, another session's run is 404, and an expired or altered token is 401. If the session gets a new owner,
        the token is refused on the session's routes at once, and works for the old owner's own runs until it expires.
        In the metadata that reaches it, the values of secret-looking keys are `"[redacted]"`. Counts such as `input_tokens` are shown.

        Each replica holds calls with such tokens to these shares, and answers 429 `overloaded` past them. An owner is counted separately on each site.

        | Limit | One owner | All browsers | `share` in the metrics |
        | --- | --- | --- | --- |
        | `--max-in-flight` | an eighth | three quarters | `owner_calls`, `browsers_calls` |
        | `--max-waiters` | an eighth | three quarters | `owner_waiters`, `browsers_waiters` |
        | 32 MiB of large bodies and replies | an eighth | three quarters | `owner_bytes`, `browsers_bytes` |
        | Streams and long polls of one session | 64 | | `session_waiters` |
        | Messages, retries and resumes in a minute | `--browser-sends` | | `owner_sends` |

        - An owner who holds none of a limit is admitted for one call, however large, until browsers have seven eighths. A call counts from the moment its headers arrive.
        - An owner may use a minute's sends at once, and regains them evenly. A send that fails or is repeated counts too. A replica remembers the 20,000 owners who called last.
        - An owner's calls work one at a time, in order. One that takes over 250 ms lets the next begin, and streams and long polls hold up nothing.
        - After a burst of 128 streams and long polls, an owner can open 50 in a second. After a burst of 100 refusals, 20 in a second are answered at once, and the others after a second.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [session_id]
              properties:
                session_id: {$ref: "#/components/schemas/ID"}
                ttl_seconds: {type: integer, minimum: 1, maximum: 3600, default: 900}
                allow: {type: array, items: {type: string, enum: [resume]}, description: "With `resume`, the token may also answer a job's pause."}
              example: {session_id: demo}
      responses:
        "201":
          description: The token.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/BrowserToken"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs:
    parameters:
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: startRun
      tags: [Runs]
      summary: Start a run, once
      description: |
        Of any number of starts with one `run_id`, exactly one succeeds. With no `session_id`, a start only reserves the id.

        | The `run_id` exists, and is | Reply |
        | --- | --- |
        | another owner's, or bound to another session than the one named | 403 `owner_forbidden` |
        | a reservation with the same `claim_token`, and the call names a session | 200, now bound; 409 `run_finished` if it has ended |
        | the same run, with the same `claim_token` | 200: a safe retry |
        | anything else, finished or not | 409 `already_started` |
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                run_id: {type: string, minLength: 1, maxLength: 255, description: Generated if absent.}
                session_id: {$ref: "#/components/schemas/ID"}
                claim_token: {type: string, minLength: 1, maxLength: 255, description: "The worker's secret, generated if absent. Choose it yourself to make a retry safe."}
                metadata: {$ref: "#/components/schemas/Metadata"}
                ttl_seconds: {type: integer, minimum: 1, maximum: 31536000, default: 900, description: How long the run lives with no heartbeat or event.}
                on_busy:
                  type: string
                  enum: [allow, reject, interrupt, enqueue]
                  default: allow
                  description: |
                    What a start with a new id does if the session has an active run. `reject` is 409 `session_busy`. `interrupt` ends the others as `interrupted`.
                    `enqueue` always queues `message`, and starts the run only if none is active. It is safe to retry with the same `Idempotency-Key`, or with the same `run_id`, `claim_token` and body.
                message: {type: string, description: "Required with `on_busy: enqueue`, and refused without it. The next three fields are also refused without it."}
                agent: {type: string, description: The agent that the message is for.}
                attachments: {$ref: "#/components/schemas/Attachments"}
                client_context: {$ref: "#/components/schemas/Metadata"}
              example: {session_id: demo}
      responses:
        "201":
          description: Started.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StartedRun"}
        "200":
          description: A retry, or the binding of a reservation.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/StartedRun"}
        "202":
          description: The session was busy, so `message` was queued and no run started.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Enqueued"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "422": {$ref: "#/components/responses/KeyReused"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: getRun
      tags: [Runs]
      summary: Read a run
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      parameters:
        - name: since_status
          in: query
          description: With `wait_seconds`, wait until the run's status differs from this one.
          schema: {$ref: "#/components/schemas/RunStatus"}
        - $ref: "#/components/parameters/Wait"
      responses:
        "200":
          description: The run.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/heartbeat:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: heartbeat
      tags: [Runs]
      summary: Keep a run alive, or pause or resume it
      description: |
        Renews the deadlines of the run and of its open claim. A run past its deadline is `stalled`, or `cancelled` if it was cancelling,
        and its worker then gets 409 `run_finished`. A paused run's deadline is `--retention` away.
        For a job, `status` is refused with 409 `status_changed`: a job pauses by its own route.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
                ttl_seconds: {type: integer, minimum: 1, maximum: 31536000, description: Replaces the run's `ttl_seconds`.}
                status:
                  type: string
                  enum: [running, runtime_tool_pending, approval_required]
                  description: Pauses or resumes the run. It never undoes a cancel.
                if_status:
                  allOf: [{$ref: "#/components/schemas/RunStatus"}]
                  description: If the run has any other status, the call is refused with 409 `status_changed`, so an approval resumes the run only once.
                retry_by:
                  allOf: [{$ref: "#/components/schemas/Role"}]
                  description: A job's worker sends `operator` before an effect that is no step. If the job then ends unanswered, its message fails at once, and a browser may not retry it.
              example: {claim_token: LAST_CLAIM_TOKEN}
      responses:
        "200":
          description: The run. Stop work if it is `cancelling`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LiveRun"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/events:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: appendEvent
      tags: [Runs]
      summary: Report progress
      description: |
        Adds an event, and renews the deadlines as a heartbeat does. An event with `writer` and `seq` is safe to repeat with no `Idempotency-Key`.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token, type]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
                type: {type: string, minLength: 1, maxLength: 255, description: Any type except the four that the server writes.}
                message: {type: string}
                metadata: {$ref: "#/components/schemas/Metadata"}
                writer: {type: string, minLength: 1, maxLength: 255, description: "Any id of the sender's choice. A run remembers its last 8 writers, and forgets them at a pause."}
                seq: {type: integer, minimum: 0, description: "0 for the writer's first event, then 1, 2 and so on. Skipping a number is 409 `sequence_gap`."}
              example: {claim_token: LAST_CLAIM_TOKEN, type: tool_call, message: Searching the site}
      responses:
        "200":
          description: That `seq` had been stored, so nothing was added. The reply has the writer's latest event.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AppendedEvent"}
        "201":
          description: The event.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/AppendedEvent"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/KeyReused"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listEvents
      tags: [Runs]
      summary: Read or follow a run's events
      description: |
        Returns a page, oldest first. With `wait_seconds`, an empty page waits for an event unless the run has ended.

        With `Accept: text/event-stream` it is a stream of server-sent events, which ends with the run, or when a browser's token expires.
        Its ids count from 0, and `cursor` is the last id plus one. When nothing more can come the reply is 204, which stops `EventSource` from reconnecting.

        ```sh
        curl -N "$RUNCTL_URL/v1/runs/$RUN_ID/events" -H "Authorization: Bearer $RUNCTL_API_KEY" -H 'Runctl-Owner: user:1' -H 'Accept: text/event-stream'
        ```
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}, {streamToken: []}]
      parameters:
        - $ref: "#/components/parameters/Cursor"
        - name: limit
          in: query
          description: A page also ends once it passes 1 MiB.
          schema: {type: integer, minimum: 1, maximum: 1000, default: 100}
        - $ref: "#/components/parameters/Wait"
        - name: Last-Event-ID
          in: header
          description: Resumes a stream after this event. It wins over `cursor`.
          schema: {type: string}
      responses:
        "200":
          description: A page, or the stream.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/EventPage"}
            text/event-stream:
              schema: {type: string}
              example: |
                retry: 1000

                id: 0
                data: {"id":"0","type":"run_started","message":"","metadata":{"status":"running"},"created_at":"2026-03-02T09:30:00Z"}
        "204": {description: "A stream to which nothing more can come. It tells `EventSource` not to reconnect."}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/cancel:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: cancelRun
      tags: [Runs]
      summary: Ask a run to stop
      description: |
        A run becomes `cancelling` until its worker finishes it. A paused run is `cancelled` at once, and one that has ended is unchanged.
        Cancelling a job that ended with `will_retry` deletes its message, if that still waits.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                grace_seconds:
                  type: number
                  minimum: 0
                  maximum: 31536000
                  description: |
                    The run is `cancelled` after this time at the latest, whatever its worker does. For a job it is 10 by default, and any other run has until its deadline.
                    The `agents-api` layout offers only 0, which also ends a run that PHP started.
                withdraw: {type: boolean, default: false, description: "Also deletes the session's waiting messages and those that the run holds, once for a run."}
              example: {}
      responses:
        "200":
          description: The run.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/finish:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: finishRun
      tags: [Runs]
      summary: End a run
      description: |
        Repeating the finish with the same status answers 200. A finish with a different status is refused with 409 `run_finished`.

        A job that ends as `failed`, `stalled` or `interrupted` puts its message back for another attempt, up to `--max-attempts`. Any other status deletes the message.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
                status: {type: string, enum: [completed, failed, cancelled, budget_exceeded, stalled, interrupted], default: completed}
                if_drained: {type: boolean, default: false, description: Refuse with 409 `queue_not_empty` while messages wait or are unacked.}
                error: {type: string, description: "Why the run failed, for operators, in up to 4 KiB. No browser is shown it."}
                retry: {type: boolean, default: true, description: "If false, a job that failed is not tried again, and its message becomes failed."}
                retry_after_seconds: {type: number, minimum: 0, maximum: 3600, description: The delay before a job's next attempt. By default it is about 1 second and doubles up to a minute.}
              example: {claim_token: LAST_CLAIM_TOKEN, status: completed}
      responses:
        "200":
          description: The run.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/messages:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: enqueue
      tags: [Messages]
      summary: Queue a message
      description: |
        The message waits until a take starts a job for it, or a run claims it. A session that has never had a run is 404, unless the message has `without_run`.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [message]
              properties:
                message: {type: string}
                run_id: {type: string, minLength: 1, maxLength: 255, description: "A run of this session, in any status. By default, the latest started."}
                without_run: {type: boolean, default: false, description: "Accepts the message although the session has never had a run. Its `run_id` is then empty."}
                agent: {type: string, description: The agent that the message is for.}
                attachments: {$ref: "#/components/schemas/Attachments"}
                client_context: {$ref: "#/components/schemas/Metadata"}
              example: {message: "And in French?"}
      responses:
        "202":
          description: Queued.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Enqueued"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "422": {$ref: "#/components/responses/KeyReused"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}
    get:
      operationId: listMessages
      tags: [Messages]
      summary: List waiting or failed messages
      description: Lists messages without claiming them. Messages that a job or an open claim holds are not listed.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      parameters:
        - name: state
          in: query
          schema: {type: string, enum: [waiting, failed], default: waiting}
      responses:
        "200":
          description: The messages, oldest first.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/MessageList"}
        "403": {$ref: "#/components/responses/Forbidden"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/claim:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: claim
      tags: [Messages]
      summary: Take the oldest messages
      description: |
        A plain claim takes messages for good: each is returned once, ever. With `ack_seconds` they come back, in order and ahead of newer ones,
        unless they are acked in time. While such a claim is open, other claims on the session get nothing.

        Repeating a claim whose messages went back to the queue is refused with 409 `claim_expired`.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                limit: {type: integer, minimum: 1, maximum: 1000, default: 1000}
                wait_seconds: {$ref: "#/components/schemas/WaitSeconds"}
                ack_seconds: {type: integer, minimum: 1, maximum: 31536000}
                run_id:
                  type: string
                  description: |
                    With `claim_token`, ties the claim to this run. The run's heartbeats renew the claim, a cancel ends the wait,
                    and unacked messages go back to the queue when the run ends. Once the run has ended, a claim is refused with 409 `run_finished`.
                claim_token: {$ref: "#/components/schemas/ID"}
              example: {limit: 10, ack_seconds: 300}
      responses:
        "200":
          description: The claimed messages, if any. They total at most 1 MiB, unless a single message is larger.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Claim"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "422": {$ref: "#/components/responses/KeyReused"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/nack:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: nack
      tags: [Messages]
      summary: Put a claim's messages back now
      description: A claim that is not open is 409 `claim_expired`.
      requestBody: {$ref: "#/components/requestBodies/ClaimID"}
      responses:
        "204": {description: "The messages are back at the front of the queue."}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/messages/{message_id}:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/MessageID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    delete:
      operationId: withdraw
      tags: [Messages]
      summary: Withdraw a message
      description: Deletes a message that waits or has failed. One that has been claimed or taken is 404.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      responses:
        "204": {description: "Withdrawn."}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/ack:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: ack
      tags: [Messages]
      summary: Delete a claim's messages for good
      description: |
        An ack can be repeated for an hour. Once the messages have gone back to the queue, it is refused with 409 `claim_expired`.

        To try it, queue a message and claim it first.
      requestBody: {$ref: "#/components/requestBodies/ClaimID"}
      responses:
        "204": {description: "Acked."}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/jobs/take:
    parameters:
      - $ref: "#/components/parameters/Site"
    post:
      operationId: takeJob
      tags: [Jobs]
      summary: Start the site's next job
      description: |
        Starts a job for the oldest message of a ready session. It covers the site's own sessions, and the workspace messages that were sent from the site.
        The session source is asked first. If the session is gone or is another's, its messages become failed, and the take goes on to the next session.
        The worker then calls the run's routes with the reply's `owner` and `workspace`.

        A 204 is not recorded under its `Idempotency-Key`. A repeat of a 201 gives the same job while its claim token is good, and then 409 `claim_expired`.

        To try it, queue a message first.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                wait_seconds: {$ref: "#/components/schemas/WaitSeconds"}
                ttl_seconds: {type: integer, minimum: 1, maximum: 31536000, default: 300, description: How long the job lives with no heartbeat or event.}
                wake_id: {type: string, minLength: 1, maxLength: 255, description: "The `webhook-id` of the wake that led to this take. It is good for one job of its site, for 10 seconds."}
              example: {}
      responses:
        "201":
          description: The job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Job"}
        "204": {description: "There is nothing to do, or the wake is not good for a job."}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "422": {$ref: "#/components/responses/KeyReused"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/attach:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: attachWorker
      tags: [Jobs]
      summary: Hold a connection open while a job's worker lives
      description: |
        The reply begins at once and stays open, with a newline every 15 seconds, which the worker need not read. If the worker's side
        closes its latest connection while the claim token is good, the run's deadline becomes at most 5 seconds away. Any call with
        the token moves it back.

        A woken worker holds its permit under `--wake-limit` until it closes the connection, also after its run has ended. The server ends
        the reply when it drains, and the job's `ttl_seconds` after the run's end. That changes no deadline, and a worker that
        still has its job attaches again. The call counts against `--max-waiters`.

        ```sh
        curl -N -H "Authorization: Bearer $RUNCTL_API_KEY" -H 'Runctl-Owner: user:1' \
          -d "claim_token=$CLAIM_TOKEN" "$RUNCTL_URL/v1/runs/$RUN_ID/attach"
        ```
      x-try-it-out: false
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
              example: {claim_token: LAST_CLAIM_TOKEN}
      responses:
        "200":
          description: Newlines, for as long as the worker is attached.
          content:
            text/plain:
              schema: {type: string}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/steps:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: recordStep
      tags: [Jobs]
      summary: Record a step of a job's message
      description: |
        The step joins the message's journal, which every later take of the message returns. The call renews the run's deadline, and is safe to repeat.
        Any other change to a `done` or `failed` step is 409 `step_exists`, and so is `begun` for a step that another take began.
        While the run is cancelling, `begun` is 409 `status_changed`, and the other two are accepted.

        A message has up to 200 steps, and 4 MiB of them. A `begun` step can always be closed as `failed`, if need be without its `text` and `result`.
        The journal is deleted with its message. If it cannot be read, the message fails and those behind it go on.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token, name]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
                name: {$ref: "#/components/schemas/ID"}
                status: {$ref: "#/components/schemas/StepStatus"}
                result: {allOf: [{$ref: "#/components/schemas/AnyJSON"}], description: "Any JSON, up to 512 KiB."}
                error: {type: string, description: "Why it failed, in up to 4 KiB."}
                text: {type: string, description: What the page was shown during the step.}
                retryable: {type: boolean, description: Whether its failure may pass.}
                retry_after_seconds: {type: integer, minimum: 0, maximum: 3600}
              example: {claim_token: LAST_CLAIM_TOKEN, name: order, result: {id: 1042, total: "59.00"}}
      responses:
        "200":
          description: The step, as it is stored.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Step"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/infer:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: callModel
      tags: [Jobs]
      summary: Have the server make a model call for a job
      description: |
        The server sends the request with streaming on, appends the text as `delta` events, and records the provider's ordinary reply as the
        step's `result`. If the call fails, so does the step, with the provider's words as `error` and any reply as `result: {status, body}`.
        `headers`, the URL's query and `body` are never stored or logged.

        By default the reply is 202, and the claim token is void. The run stays `running`, and when the call ends a take hands it out with
        a new token and `continues`, at no attempt's cost. Repeating the call with the same token and step answers 202 again, and makes
        no second call. Otherwise a step that is recorded or under way is 409 `step_exists`. A run that is cancelling is 409 `status_changed`.

        After any refusal the worker still has its job.

        ```sh
        curl -H "Authorization: Bearer $RUNCTL_API_KEY" -H 'Runctl-Owner: user:1' \
          -d "claim_token=$CLAIM_TOKEN" -d step=answer -d url=http://127.0.0.1:11434/v1/chat/completions \
          --data-urlencode 'body={"model": "llama3.2", "messages": [{"role": "user", "content": "Hello"}]}' \
          "$RUNCTL_URL/v1/runs/$RUN_ID/infer"
        ```
      x-try-it-out: false
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token, step, url, body]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
                step: {$ref: "#/components/schemas/ID"}
                url:
                  type: string
                  description: |
                    Its path ends in `/chat/completions`, `/responses`, `/messages` or `:generateContent`, which gives the format. Its origin is
                    one of `model_origins` in `GET /v1/status`, or the reply is 403 `origin_forbidden`.
                headers:
                  type: object
                  additionalProperties: {type: string}
                  description: The server sets `Host`, `Content-*`, `Accept-Encoding` and the connection's headers itself.
                body: {type: object, additionalProperties: true, description: "An ordinary request, with streaming off or on."}
                show: {type: boolean, default: true, description: Whether text becomes `delta` events.}
                reasoning: {type: boolean, default: false, description: Whether reasoning becomes `reasoning` events. It may quote instructions and tools' results.}
                wait:
                  type: boolean
                  default: false
                  description: The worker keeps its job and waits for the step, which counts against `--max-waiters`. Hanging up ends the call.
                budget:
                  type: object
                  additionalProperties: false
                  description: Tokens for the UTC day. If the call's estimated input would pass either, the reply is 429 `budget_exceeded`.
                  properties:
                    owner: {type: integer, minimum: 0}
                    site: {type: integer, minimum: 0}
              example:
                claim_token: LAST_CLAIM_TOKEN
                step: answer
                url: http://127.0.0.1:11434/v1/chat/completions
                body: {model: llama3.2, messages: [{role: user, content: Hello}]}
      responses:
        "200":
          description: With `wait`, a newline at once and every 15 seconds, and then the step.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Step"}
        "202":
          description: The server has the job.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Handover"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/pause:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: pauseJob
      tags: [Jobs]
      summary: Give a job's worker back until it is answered
      description: |
        The claim token is void from now on, and the job keeps its message. A job that is cancelling ends as `cancelled` instead.
        If nobody answers within `--retention`, the message fails. `request` and `state` may each have up to 64 KiB.
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [claim_token]
              properties:
                claim_token: {$ref: "#/components/schemas/ID"}
                status: {type: string, enum: [approval_required, runtime_tool_pending], default: approval_required}
                request: {type: object, additionalProperties: true, description: What the owner is asked.}
                state: {type: object, additionalProperties: true, description: What the next worker needs. Nobody else is shown it.}
                step:
                  allOf: [{$ref: "#/components/schemas/ID"}]
                  description: The resume records its `answer` as this step's result, so that no later attempt asks again. A step that is already recorded is 409 `step_exists`.
                approver:
                  allOf: [{$ref: "#/components/schemas/Role"}]
                  description: Who may resume it. No newer message supersedes an operator's pause, and the owner can still cancel it.
              example: {claim_token: LAST_CLAIM_TOKEN, request: {id: call-1, name: delete_post, input: {post: 7}}}
      responses:
        "200":
          description: The run, with its `pause`.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/KeyReused"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/runs/{run_id}/resume:
    parameters:
      - $ref: "#/components/parameters/RunID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: resumeJob
      tags: [Jobs]
      summary: Answer a job's pause
      description: |
        The run is `queued` until a take hands it out again. A `pause_id` that is not the open one is 409 `status_changed`, so one click counts.
        The session source is asked. A browser's token needs `allow: ["resume"]`, and gets 403 `scope_forbidden` for an operator's pause.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      parameters:
        - $ref: "#/components/parameters/IdempotencyKey"
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [pause_id]
              properties:
                pause_id: {$ref: "#/components/schemas/ID"}
                answer: {type: object, additionalProperties: true, description: Up to 64 KiB for the next worker.}
              example: {pause_id: LAST_PAUSE_ID, answer: {approved: true}}
      responses:
        "200":
          description: The run.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "413": {$ref: "#/components/responses/TooLarge"}
        "422": {$ref: "#/components/responses/KeyReused"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/messages/{message_id}/retry:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/MessageID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: retryMessage
      tags: [Jobs]
      summary: Send a failed message again
      description: |
        Puts the message at the back of the queue, with `attempt` 1. A message that has not failed is 404.

        To try it, take the job again, and end its run with `"status": "failed", "retry": false`.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      responses:
        "202":
          description: Queued.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Enqueued"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/turns:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: listTurns
      tags: [Jobs]
      summary: Read the conversation so far
      description: |
        A turn is one message with its last attempt, the one under way included. Turns are made from stored runs and events, so they reach back as far as
        `--retention`. Runs that were started by hand, and messages that no job has taken, are left out. A failed message that is retried leaves its place,
        and is the newest turn once a job takes it.

        A page has the newest turns, oldest first, and ends early at 1 MiB. To join the session's stream with no gap or repeat, open the stream first.
        It begins with the latest run, so take from the turns only what precedes that run.
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      parameters:
        - {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 100, default: 20}}
        - name: before
          in: query
          description: The `before` of a page, for the older turns, or a job's `run_id`, for the turns that precede its message. Those are the same for every take of the run.
          allowEmptyValue: true
          schema: {type: string}
      responses:
        "200":
          description: A page of turns.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/TurnPage"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "404": {$ref: "#/components/responses/NotFound"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/sessions/{session_id}/events:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: streamSession
      tags: [Browsers]
      summary: Follow a session
      x-try-it-out: false
      description: |
        A stream of server-sent events. It has every event of the session's runs, each with its `run_id`: from the start of the latest run and of any other
        that is active, and then of each new one. Runs that overlap are interleaved, up to the newest 8.

        A frame whose `type` is `session`, and that has no `run_id`, comes first and whenever the session changes. It is a `Session` with `queued_ids`,
        the ids of the first 100 waiting messages.

        | A job's event | Has |
        | --- | --- |
        | `run_started` | the message's text, cut to fit, as `message`, and `metadata.message_id` and `metadata.attempt` |
        | `status_changed` | `metadata.pause` at a pause, and `metadata.resumed` as `{id, answer}` at a resume |
        | `run_finished` | `metadata.will_retry` |

        Each frame has an `id`, one line of JSON and no `event` field, and a comment follows 15 quiet seconds. A stream that resumes also brings the runs that
        began and ended in between, unless they have been swept.

        The stream ends when a browser's token expires, when the replica drains, and when a session that has had a run or a message is erased.

        ```sh
        curl -N "$RUNCTL_URL/v1/sessions/demo/events" -H "Authorization: Bearer $RUNCTL_API_KEY" -H 'Runctl-Owner: user:1'
        ```
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}, {streamToken: []}]
      parameters:
        - {name: cursor, in: query, description: "The `id` of the last frame that was received. Ids are opaque, and good on any replica.", schema: {type: string}}
        - {name: Last-Event-ID, in: header, description: The same. It wins over `cursor`., schema: {type: string}}
      responses:
        "200":
          description: The stream.
          content:
            text/event-stream:
              schema: {type: string}
              example: |
                retry: 1000

                id: s5f0c1b2a.2.1-0
                data: {"type":"session","session_id":"demo","latest_run_id":"run-1","active_run_ids":["run-1"],"queued":0,"in_flight":0,"failed":0,"queued_ids":[]}

                id: s5f0c1b2a.2.1-1
                data: {"id":"0","type":"run_started","message":"","metadata":{"status":"running"},"created_at":"2026-03-02T09:30:00Z","run_id":"run-1"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/chat:
    parameters:
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: chat
      tags: [Browsers]
      summary: Send a message or an approval, and stream the reply, for the AI SDK
      x-try-it-out: false
      description: |
        This is the request that `useChat` of the npm package `ai` sends. It queues the last user message, once for each id and content within an hour,
        and streams the job that answers it. A new message cancels a job that is paused for its owner. An operator's pause is a `data-pause` part,
        and the stream stays open. Half of a surrogate pair becomes U+FFFD, except in an id.

        If the last message has an `approval-responded` part, the call resumes that pause instead. That needs a key, or a token that allows `resume`.
        A pause that is no longer open is 409 `status_changed`.

        ```sh
        curl -N "$RUNCTL_URL/v1/chat" -H "Authorization: Bearer $RUNCTL_API_KEY" -H 'Runctl-Owner: user:1' \
          -d '{"id": "demo", "messages": [{"id": "m1", "role": "user", "parts": [{"type": "text", "text": "Hello"}]}]}'
        ```
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              description: Any other field goes into the message's `client_context`. One named `agent` is its `agent` too.
              additionalProperties: true
              required: [id, messages]
              properties:
                id: {$ref: "#/components/schemas/ID"}
                messages:
                  type: array
                  minItems: 1
                  items:
                    type: object
                    required: [id, role, parts]
                    properties:
                      id: {type: string}
                      role: {type: string}
                      parts: {type: array, items: {type: object, additionalProperties: true}, description: "Text parts are joined by line breaks, and file parts become `attachments`."}
                      metadata: {type: object, additionalProperties: true, description: "Its `queued_message_id` tells `regenerate-message` which message a page has loaded."}
                trigger: {type: string, enum: [submit-message, regenerate-message], description: "`regenerate-message` joins a reply that is still to come, retries a failed message, and sends any other again."}
                messageId: {type: string, description: The assistant's message that the reply to an approval continues.}
              example: {id: demo, messages: [{id: m1, role: user, parts: [{type: text, text: Hello}]}]}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        "429": {$ref: "#/components/responses/TooMany"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/chat/{session_id}/stream:
    parameters:
      - $ref: "#/components/parameters/SessionID"
      - $ref: "#/components/parameters/Owner"
      - $ref: "#/components/parameters/Workspace"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: resumeChat
      tags: [Browsers]
      summary: Stream the reply that is under way, for the AI SDK
      x-try-it-out: false
      description: |
        Streams the current attempt from its start. If no job is active, it waits for the reply to the first waiting message.

        ```sh
        curl -N "$RUNCTL_URL/v1/chat/demo/stream" -H "Authorization: Bearer $RUNCTL_API_KEY" -H 'Runctl-Owner: user:1'
        ```
      security: [{apiKey: []}, {browserToken: []}, {runctlKey: []}, {streamToken: []}]
      parameters:
        - {name: message_id, in: query, description: "Stream the reply to this message instead, even if it has ended.", schema: {type: string}}
      responses:
        "200": {$ref: "#/components/responses/Reply"}
        "204": {description: "No reply is under way or waited for, or that message has none."}
        "403": {$ref: "#/components/responses/Forbidden"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/status:
    get:
      operationId: getStatus
      tags: [Operators]
      summary: Read the counts of jobs, and the failed wakes
      responses:
        "200":
          description: The status.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Status"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/usage:
    get:
      operationId: getUsage
      tags: [Operators]
      summary: Read the tokens of model calls, by day
      description: |
        The counts are the site's, or one owner's with `Runctl-Owner`. A call belongs to the UTC day on which it began. They are kept
        for `--retention` and at least two days, and an erase does not reset them.
      parameters:
        - $ref: "#/components/parameters/Owner"
        - $ref: "#/components/parameters/Site"
        - {name: days, in: query, schema: {type: integer, minimum: 1, maximum: 366, default: 7}}
      responses:
        "200":
          description: Each day, newest first. One with no calls, or that is no longer kept, has zeros.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/UsageDays"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/wakes/test:
    parameters:
      - $ref: "#/components/parameters/Site"
    post:
      operationId: testWake
      tags: [Operators]
      summary: Send the site a test wake
      x-try-it-out: false
      description: |
        Sends one signed wake whose `type` is `wake.test` and whose id is good for no job, and waits up to 10 seconds for the answer. It needs `--wake-url`.

        ```sh
        curl -X POST "$RUNCTL_URL/v1/wakes/test" -H "Authorization: Bearer $RUNCTL_API_KEY"
        ```
      responses:
        "200":
          description: What came of it.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/WakeTest"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/leases:
    parameters:
      - $ref: "#/components/parameters/Site"
    get:
      operationId: listLeases
      tags: [Leases]
      summary: List the leases that are held or stale
      parameters:
        - $ref: "#/components/parameters/Cursor"
      responses:
        "200":
          description: A page.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/LeasePage"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/leases/{name}:
    parameters:
      - $ref: "#/components/parameters/LeaseName"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: getLease
      tags: [Leases]
      summary: Read a lease
      description: A name that was never used is `unlocked`. The token is never shown.
      responses:
        "200":
          description: The lease.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Lease"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/leases/{name}/acquire:
    parameters:
      - $ref: "#/components/parameters/LeaseName"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: acquireLease
      tags: [Leases]
      summary: Take a lease that is free or stale
      description: If the lease is held, the call is refused with 423 `lease_held`, with the winner's `holder` and `expires_at`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [ttl_seconds]
              properties:
                ttl_seconds: {$ref: "#/components/schemas/LeaseSeconds"}
                holder: {$ref: "#/components/schemas/Holder"}
                token: {$ref: "#/components/schemas/LeaseToken"}
                wait_seconds: {$ref: "#/components/schemas/WaitSeconds"}
                metadata: {$ref: "#/components/schemas/Metadata"}
              example: {ttl_seconds: 60, holder: web-1, token: a-secret-of-my-own}
      responses:
        "201":
          description: Granted.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Grant"}
        "200":
          description: A retry with the holder's `token`. The lease is not extended.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Grant"}
        "409": {$ref: "#/components/responses/Conflict"}
        "423": {$ref: "#/components/responses/Locked"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/leases/{name}/refresh:
    parameters:
      - $ref: "#/components/parameters/LeaseName"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: refreshLease
      tags: [Leases]
      summary: Extend a lease
      description: The lease then lasts at least `ttl_seconds` from now. If it has expired or someone else holds it, the call is refused with 409 `lease_lost`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [token, ttl_seconds]
              properties:
                token: {$ref: "#/components/schemas/ID"}
                ttl_seconds: {$ref: "#/components/schemas/LeaseSeconds"}
              example: {token: a-secret-of-my-own, ttl_seconds: 60}
      responses:
        "200":
          description: Extended.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Grant"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/leases/{name}/swap:
    parameters:
      - $ref: "#/components/parameters/LeaseName"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: swapValue
      tags: [Leases]
      summary: Set a value while holding a lease
      description: Atomically sets `key` if its value equals `expected` and the lease is still held. Otherwise the call is refused with 409 `value_changed` or `lease_lost`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [token, key, value]
              properties:
                token: {$ref: "#/components/schemas/ID"}
                key: {$ref: "#/components/schemas/ID"}
                expected: {type: string, nullable: true, description: Null or absent expects a key that was never set.}
                value: {type: string}
              example: {token: a-secret-of-my-own, key: generation, expected: null, value: "1"}
      responses:
        "200":
          description: Set.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Value"}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/leases/{name}/release:
    parameters:
      - $ref: "#/components/parameters/LeaseName"
      - $ref: "#/components/parameters/Site"
    post:
      operationId: releaseLease
      tags: [Leases]
      summary: Free a lease
      description: It takes `token` or `fence`. If someone else holds the lease, the call is refused with 409 `lease_lost`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                token: {$ref: "#/components/schemas/ID"}
                fence: {type: integer, format: int64, minimum: 1, maximum: 9007199254740991, description: "Frees exactly this grant, as an operator saw it."}
              example: {token: a-secret-of-my-own}
      responses:
        "204": {description: "The lease was released, or was already free."}
        "409": {$ref: "#/components/responses/Conflict"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/values/{key}:
    parameters:
      - $ref: "#/components/parameters/ValueKey"
      - $ref: "#/components/parameters/Site"
    get:
      operationId: getValue
      tags: [Leases]
      summary: Read a value
      responses:
        "200":
          description: The value.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Value"}
        default: {$ref: "#/components/responses/Problem"}

  /v1/slots/acquire:
    parameters:
      - $ref: "#/components/parameters/Site"
    post:
      operationId: acquireSlots
      tags: [Leases]
      summary: Take one slot of every scope, or none
      description: |
        Each slot is then an ordinary lease, to refresh and release by its `name`.
        A full scope is 423 `slots_full`, with its `scope`, `limit` and `active`.
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [scopes, ttl_seconds]
              properties:
                scopes:
                  type: array
                  minItems: 1
                  maxItems: 16
                  items:
                    type: object
                    additionalProperties: false
                    required: [scope, limit]
                    properties:
                      scope: {$ref: "#/components/schemas/ID"}
                      limit: {type: integer, minimum: 1, maximum: 1000}
                pool: {type: string, maxLength: 218, default: slot_, description: "A slot is named `pool + md5(scope) + '_' + n`."}
                ttl_seconds: {$ref: "#/components/schemas/LeaseSeconds"}
                holder: {$ref: "#/components/schemas/Holder"}
                token: {$ref: "#/components/schemas/LeaseToken"}
                wait_seconds: {$ref: "#/components/schemas/WaitSeconds"}
              example: {scopes: [{scope: site, limit: 8}, {scope: "provider:acme", limit: 2}], ttl_seconds: 300}
      responses:
        "201":
          description: Granted.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SlotGrant"}
        "200":
          description: A retry with a `token` that holds a slot of every scope.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/SlotGrant"}
        "409": {$ref: "#/components/responses/Conflict"}
        "423": {$ref: "#/components/responses/Locked"}
        default: {$ref: "#/components/responses/Problem"}

  /healthz:
    get:
      operationId: health
      tags: [Service]
      summary: Is the process alive?
      security: []
      responses:
        "200":
          description: The process is serving. This route does not check the database.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}

  /readyz:
    get:
      operationId: ready
      tags: [Service]
      summary: Can it take calls?
      security: []
      responses:
        "200":
          description: The options table can be read, and the database is not read-only.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}
        "503": {$ref: "#/components/responses/Unavailable"}

  /metrics:
    get:
      operationId: metrics
      tags: [Service]
      summary: Prometheus metrics
      security: []
      responses:
        "200":
          description: The metrics.
          content: {text/plain: {}}
        "404":
          description: The metrics are served on `--metrics-listen` instead.
          content:
            application/problem+json:
              schema: {$ref: "#/components/schemas/Problem"}

  /openapi.yaml:
    get:
      operationId: openAPI
      tags: [Service]
      summary: This document
      security: []
      responses:
        "200":
          description: The document.
          content: {application/yaml: {}}

  /runctl.js:
    get:
      operationId: script
      tags: [Service]
      summary: The client for browsers
      description: An ES module, whose parts are under `/js/`. A page of any origin may import it.
      security: []
      responses:
        "200":
          description: The module, with an `ETag`.
          content: {text/javascript: {}}
        "304": {description: The copy that `If-None-Match` names is current.}

  /runctl-chat.js:
    get:
      operationId: chatScript
      tags: [Service]
      summary: The chat element
      description: An ES module that defines `<runctl-chat>`. A page of any origin may import it.
      security: []
      responses:
        "200":
          description: The module, with an `ETag`.
          content: {text/javascript: {}}
        "304": {description: The copy that `If-None-Match` names is current.}

  /docs:
    get:
      operationId: docs
      tags: [Service]
      summary: This document, as a page that needs no internet
      security: []
      responses:
        "200":
          description: The page.
          content: {text/html: {}}

components:
  securitySchemes:
    apiKey:
      type: http
      scheme: bearer
      description: A key from `--api-key`, `--api-key-file` or `runctl.key`. It may act for any owner, so keep it on servers.
    browserToken:
      type: http
      scheme: bearer
      bearerFormat: JWT
      description: A token from `POST /v1/tokens`. It names the site, workspace and owner, so those headers may be left out.
    runctlKey:
      type: apiKey
      in: header
      name: Runctl-Key
      description: |
        An API key, or a browser token on the routes that take one, with no `Bearer` before it. It is for hosts that strip `Authorization`
        or use it themselves. When it is sent, `Authorization` is not read.
    streamToken:
      type: apiKey
      in: query
      name: access_token
      description: A browser token, on an event stream only, since `EventSource` can set no header. An API key is never taken here.

  parameters:
    Owner:
      name: Runctl-Owner
      in: header
      description: |
        The principal that the backend acts for: `type:key`, split at the first colon.
        Without it, a call with an API key is 403 `owner_required`, unless it lists sessions or the server has `--allow-unowned`.
      schema: {type: string}
      example: "user:1"
    Workspace:
      name: Runctl-Workspace
      in: header
      description: |
        A workspace that all sites of the network share: `type:id`, such as `team:42`. It needs an owner.
        Without it, state is the site's own, and the session must be in the workspace `site:<site id>`.
      schema: {type: string}
    Site:
      name: Runctl-Site
      in: header
      description: A site of the network, by default the main one. An unknown, archived or deleted site is 400 `invalid_site`.
      schema: {type: integer, minimum: 1}
    IdempotencyKey:
      name: Idempotency-Key
      in: header
      description: |
        Bare or in double quotes. For at least an hour, a repeat is authorised again, gets a replay of the first reply, and changes nothing.
        A key belongs to its site, workspace, owner and path. Refusals are not recorded.
      schema: {$ref: "#/components/schemas/ID"}
    SessionID: {name: session_id, in: path, required: true, schema: {$ref: "#/components/schemas/ID"}, example: demo}
    RunID: {name: run_id, in: path, required: true, schema: {$ref: "#/components/schemas/ID"}, example: LAST_RUN_ID}
    MessageID: {name: message_id, in: path, required: true, schema: {$ref: "#/components/schemas/ID"}, example: LAST_QUEUED_MESSAGE_ID}
    LeaseName: {name: name, in: path, required: true, schema: {$ref: "#/components/schemas/ID"}, example: nightly-import}
    ValueKey: {name: key, in: path, required: true, schema: {$ref: "#/components/schemas/ID"}, example: generation}
    Cursor: {name: cursor, in: query, description: The `cursor` of the previous page., schema: {type: string}}
    Wait: {name: wait_seconds, in: query, schema: {$ref: "#/components/schemas/WaitSeconds"}}

  requestBodies:
    ClaimID:
      required: true
      content:
        application/json:
          schema:
            type: object
            additionalProperties: false
            required: [claim_id]
            properties:
              claim_id: {$ref: "#/components/schemas/ID"}
            example: {claim_id: LAST_CLAIM_ID}

  headers:
    RetryAfter:
      description: Seconds to wait before trying again.
      required: true
      schema: {type: integer, minimum: 1}

  responses:
    Reply:
      description: The AI SDK's UI message stream. Its last chunk is `finish`, `abort` or `error`.
      headers:
        X-Vercel-Ai-Ui-Message-Stream: {required: true, schema: {type: string, enum: [v1]}}
      content:
        text/event-stream:
          schema: {type: string}
          example: |
            retry: 1000

            data: {"type":"start","messageId":"queued_1","messageMetadata":{"queued_message_id":"queued_1"}}

            data: {"type":"abort"}

            data: [DONE]
    Problem:
      description: Any other refusal. The `Problem` schema lists every `code`.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Bad Request, status: 400, code: invalid_request, detail: 'invalid request: unknown field "sesion_id"', request_id: req-1}
    Forbidden:
      description: The session, run or route is not the caller's, or `claim_token` is wrong.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Forbidden, status: 403, code: owner_forbidden, detail: 'run_id belongs to another owner or session', request_id: req-1}
    NotFound:
      description: The caller has no such run or message.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Not Found, status: 404, code: not_found, detail: 'no such run', request_id: req-1}
    NotAllowed:
      description: The session source is not `builtin`.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Method Not Allowed, status: 405, code: method_not_allowed, detail: 'this route needs --sessions builtin', request_id: req-1}
    Conflict:
      description: The current state does not allow the call, and `code` says why.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Conflict, status: 409, code: run_finished, detail: 'the run has ended as stalled', request_id: req-1}
    TooLarge:
      description: The body or the event is too large, or the run has reached its limit of events.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Request Entity Too Large, status: 413, code: too_large, detail: 'the body is larger than the limit of 1 MiB', request_id: req-1}
    KeyReused:
      description: The `Idempotency-Key` was first sent with another body.
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Unprocessable Entity, status: 422, code: idempotency_key_reused, detail: 'this Idempotency-Key was first sent with a different body', request_id: req-1}
    Locked:
      description: Someone else holds the lease, slot or mutex.
      headers:
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Locked, status: 423, code: lease_held, detail: 'another holds the lease', request_id: req-1}
    TooMany:
      description: The queue, the session or the server is full, or a budget is spent.
      headers:
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Too Many Requests, status: 429, code: queue_full, detail: 'the session''s queue is full', request_id: req-1}
    Unavailable:
      description: The database does not answer.
      headers:
        Retry-After: {$ref: "#/components/headers/RetryAfter"}
      content:
        application/problem+json:
          schema: {$ref: "#/components/schemas/Problem"}
          example: {type: "about:blank", title: Service Unavailable, status: 503, code: storage_unavailable, detail: 'the database is unavailable', request_id: req-1}

  schemas:
    ID:
      type: string
      minLength: 1
      maxLength: 255
      description: Any text of up to 255 bytes with no control character. Spaces around it are dropped.
    Time: {type: string, format: date-time, description: "RFC 3339, in UTC.", example: "2026-03-02T09:30:00Z"}
    WaitSeconds: {type: number, minimum: 0, maximum: 60, default: 0, description: How long the call may wait. A server that is stopping answers sooner.}
    Metadata: {type: object, additionalProperties: true, description: "Any JSON object. It comes back as it was sent, keeping key order, large integers and the difference between `{}` and `[]`.", example: {}}
    AnyJSON:
      anyOf: [{type: object, nullable: true, additionalProperties: true}, {type: array, items: {}}, {type: string}, {type: number}, {type: boolean}]
    Attachments:
      type: array
      description: Any JSON array. It comes back as sent.
      items: {$ref: "#/components/schemas/AnyJSON"}
      example: []
    RunStatus:
      type: string
      enum: [queued, running, cancelling, runtime_tool_pending, approval_required, completed, failed, cancelled, budget_exceeded, stalled, interrupted]
      example: running
      description: |
        Active: `running`, `cancelling`, the paused `runtime_tool_pending` and `approval_required`, and `queued`, for a resumed job or a run that PHP has queued.
        The others are final.
    Queued: {type: integer, minimum: 0, description: How many of the session's messages wait.}
    Deadline: {type: string, format: date-time, description: When an active run ends unless it is heard from. A run that PHP started has none.}
    WorkerError: {type: string, description: The `error` that the worker finished with. Only an API key is shown it.}
    NextCursor: {type: string, description: Send it as `cursor` for the next page. It is empty after the last., example: ""}
    LeaseSeconds: {type: integer, minimum: 1, maximum: 31536000, description: How long the lease lasts. Its expiry is rounded up to a whole second.}
    LeaseToken: {type: string, minLength: 16, maxLength: 255, description: "The holder's secret, generated if absent. Choose it yourself to make a retry safe."}
    Holder: {type: string, maxLength: 255, description: A label for others to see., example: web-1}
    Fence:
      type: integer
      format: int64
      nullable: true
      minimum: 1
      maximum: 9007199254740991
      description: Grows strictly with each grant of the name. It is null for a grant that PHP made, and may be null for a free lease.
      example: 1772443800000000

    SessionName:
      type: object
      additionalProperties: false
      required: [session_id]
      properties:
        session_id: {type: string, example: demo}

    Session:
      type: object
      additionalProperties: false
      required: [session_id, latest_run_id, active_run_ids, queued, in_flight, failed]
      properties:
        session_id: {type: string, example: demo}
        latest_run_id: {type: string, nullable: true, description: "The run that started last, in any status.", example: run-1}
        active_run_ids: {type: array, items: {type: string}, example: [run-1]}
        queued: {$ref: "#/components/schemas/Queued"}
        in_flight: {type: integer, minimum: 0, description: How many messages the open claim or the job holds.}
        failed: {type: integer, minimum: 0, description: How many messages have failed.}

    ListedSession:
      type: object
      additionalProperties: false
      required: [session_id, latest_run_id, active_run_ids, queued, in_flight, failed, site, workspace, since, cause, detail]
      properties:
        session_id: {type: string, example: demo}
        owner: {type: string, description: "Absent for an unowned session, and where neither the state nor the session source has it in clear.", example: "user:1"}
        site: {type: integer, description: The site to name in `Runctl-Site`.}
        workspace: {type: string, nullable: true, description: "Null for a site's own session, and empty if only the workspace's fingerprint is known."}
        latest_run_id: {type: string, nullable: true, description: "The run that started last, in any status.", example: run-1}
        active_run_ids: {type: array, items: {type: string}, example: [run-1]}
        queued: {$ref: "#/components/schemas/Queued"}
        in_flight: {type: integer, minimum: 0, description: How many messages the open claim or the job holds.}
        failed: {type: integer, minimum: 0, description: How many messages have failed.}
        since: {type: string, format: date-time, description: "Since when the session has been running, paused, ready, failed or idle."}
        cause:
          type: string
          enum: [running, model, silent, paused, claimed, delayed, put_off, waking, wake_failing, wake_limit, no_worker, unattended, failed, corrupt, idle]
          description: |
            What the session waits for.

            | `cause` | Meaning |
            | --- | --- |
            | `running` | A worker is at work |
            | `model` | A model call is under way |
            | `silent` | The worker has not been heard from for 30 seconds, or for half of its `ttl_seconds` |
            | `paused` | A run waits for a person or a tool |
            | `claimed` | No run is active, and an open claim holds messages |
            | `delayed` | An attempt failed, and the next one waits for its delay |
            | `put_off` | The last take found the session locked, or its source did not answer |
            | `waking` | A worker is being woken |
            | `wake_failing` | The site's last wake led to no take |
            | `wake_limit` | All places under `--wake-limit` are in use |
            | `no_worker` | Messages wait, the server sends no wakes, and no worker has come |
            | `unattended` | Messages wait that an upgrade or an import left without their owner, workspace or site |
            | `failed` | Nothing waits, and a message has failed |
            | `corrupt` | A row that the session needs cannot be read |
            | `idle` | Nothing waits |
        detail: {type: string, description: "The cause, for a person. It may quote a worker's error, and its wording may change."}
        run:
          type: object
          description: "The run that the cause is about: the one that holds the session up, the job that failed last, or the latest."
          additionalProperties: false
          required: [run_id, status, updated_at]
          properties:
            run_id: {type: string, example: run-1}
            status: {$ref: "#/components/schemas/RunStatus"}
            updated_at: {$ref: "#/components/schemas/Time"}
            deadline_at: {$ref: "#/components/schemas/Deadline"}
            error: {$ref: "#/components/schemas/WorkerError"}
            pause_id: {type: string, description: The id of a job's open pause.}
            pause: {$ref: "#/components/schemas/Pause"}
            message_id: {type: string, description: The message that a job answers.}

    Status:
      type: object
      additionalProperties: false
      required: [version, layout, sessions, jobs, wakes, model_origins]
      properties:
        model_origins: {type: array, items: {type: string}, description: Where model calls may go. It is empty on the `agents-api` layout.}
        version: {type: string}
        layout: {type: string, enum: [rows, agents-api]}
        sessions: {type: string, description: "The source that says who owns a session: `posts`, `table`, `builtin`, `callback` or `none`."}
        jobs:
          type: object
          nullable: true
          description: Counts sessions on all sites. It is null on the `agents-api` layout.
          additionalProperties: false
          required: [ready, running, paused, oldest_ready_seconds]
          properties:
            ready: {type: integer, minimum: 0}
            running: {type: integer, minimum: 0}
            paused: {type: integer, minimum: 0}
            oldest_ready_seconds: {type: number, minimum: 0, description: How long the longest ready session has waited for a take.}
        wakes:
          type: object
          nullable: true
          description: Null if the server has no `--wake-url`.
          additionalProperties: false
          required: [limit, running, failures]
          properties:
            limit: {type: integer, minimum: 1}
            running: {type: integer, minimum: 0, description: How many woken jobs are at work.}
            failures:
              type: array
              description: Each site's last failed wake, the most recent last.
              items:
                type: object
                additionalProperties: false
                required: [site, at, cause, in_a_row]
                properties:
                  site: {type: integer}
                  at: {$ref: "#/components/schemas/Time"}
                  cause: {type: string}
                  in_a_row: {type: integer, minimum: 0, description: It is 0 once a wake has led to a take again.}

    WakeTest:
      type: object
      additionalProperties: false
      required: [wake_id, delivered, status, code, location, cause]
      properties:
        wake_id: {type: string}
        delivered: {type: boolean, description: True if the site answered with a 2xx.}
        status: {type: integer, nullable: true, description: Null if no answer came.}
        code: {type: string, nullable: true, description: The `code` of a WordPress REST error in the answer.}
        location: {type: string, nullable: true, description: The target of a redirect.}
        cause: {type: string, description: "All that, for a person."}

    SessionPage:
      type: object
      additionalProperties: false
      required: [sessions, cursor]
      properties:
        sessions: {type: array, items: {$ref: "#/components/schemas/ListedSession"}}
        cursor: {$ref: "#/components/schemas/NextCursor"}

    BrowserToken:
      type: object
      additionalProperties: false
      required: [token, expires_at]
      properties:
        token: {type: string}
        expires_at: {$ref: "#/components/schemas/Time"}

    Run:
      type: object
      additionalProperties: false
      required: [run_id, session_id, status, started_at, updated_at, metadata, cancelled]
      properties:
        run_id: {type: string, example: run-1}
        session_id: {type: string, description: "`pending:<run_id>` for a reservation.", example: demo}
        status: {$ref: "#/components/schemas/RunStatus"}
        started_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        cancelled: {type: boolean, description: "True if a cancel was requested, even if the run then ended with another status.", example: false}
        deadline_at: {$ref: "#/components/schemas/Deadline"}
        error: {$ref: "#/components/schemas/WorkerError"}
        message_id: {type: string, description: The message that a job answers.}
        attempt: {type: integer, minimum: 1, description: Which attempt at its message a job is.}
        pause: {$ref: "#/components/schemas/Pause"}
        usage: {$ref: "#/components/schemas/Usage"}

    LiveRun:
      type: object
      additionalProperties: false
      required: [run_id, session_id, status, started_at, updated_at, metadata, cancelled, queued]
      properties:
        run_id: {type: string, example: run-1}
        session_id: {type: string, description: "`pending:<run_id>` for a reservation.", example: demo}
        status: {$ref: "#/components/schemas/RunStatus"}
        started_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        cancelled: {type: boolean, description: "True if a cancel was requested, even if the run then ended with another status.", example: false}
        deadline_at: {$ref: "#/components/schemas/Deadline"}
        error: {$ref: "#/components/schemas/WorkerError"}
        message_id: {type: string, description: The message that a job answers.}
        attempt: {type: integer, minimum: 1, description: Which attempt at its message a job is.}
        pause: {$ref: "#/components/schemas/Pause"}
        usage: {$ref: "#/components/schemas/Usage"}
        queued: {$ref: "#/components/schemas/Queued"}

    StartedRun:
      type: object
      additionalProperties: false
      required: [run_id, session_id, status, started_at, updated_at, metadata, cancelled, queued, claim_token]
      properties:
        run_id: {type: string, example: run-1}
        session_id: {type: string, description: "`pending:<run_id>` for a reservation.", example: demo}
        status: {$ref: "#/components/schemas/RunStatus"}
        started_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        cancelled: {type: boolean, description: "True if a cancel was requested, even if the run then ended with another status.", example: false}
        deadline_at: {$ref: "#/components/schemas/Deadline"}
        error: {$ref: "#/components/schemas/WorkerError"}
        message_id: {type: string, description: The message that a job answers.}
        attempt: {type: integer, minimum: 1, description: Which attempt at its message a job is.}
        pause: {$ref: "#/components/schemas/Pause"}
        usage: {$ref: "#/components/schemas/Usage"}
        queued: {$ref: "#/components/schemas/Queued"}
        claim_token: {type: string, description: The worker's secret. No other call reveals it., example: my-secret}
        queued_message_id: {type: string, description: "With `on_busy: enqueue`."}

    Pause:
      type: object
      description: A job's open pause.
      additionalProperties: false
      required: [id, request, approver]
      properties:
        id: {type: string, description: The `pause_id` that resumes the job.}
        request: {$ref: "#/components/schemas/Metadata"}
        approver: {$ref: "#/components/schemas/Role"}
        step: {type: string, description: The step that the answer is recorded as. Browsers are not shown it.}

    Role:
      type: string
      enum: [owner, operator]
      description: The conversation's owner, which is the default, or the site's staff. An API key may decide for either, and a browser token only for the owner.

    Usage:
      type: object
      description: The tokens of model calls. Cached tokens count as input, and reasoning as output.
      additionalProperties: false
      required: [input_tokens, output_tokens]
      properties:
        input_tokens: {type: integer}
        output_tokens: {type: integer}

    UsageDays:
      type: object
      additionalProperties: false
      required: [days]
      properties:
        days:
          type: array
          items:
            type: object
            additionalProperties: false
            required: [day, input_tokens, output_tokens, calls]
            properties:
              day: {type: string, format: date, example: "2026-03-02"}
              input_tokens: {type: integer, minimum: 0}
              output_tokens: {type: integer, minimum: 0}
              calls: {type: integer, minimum: 0, description: Those that a provider refused are left out.}

    Handover:
      type: object
      additionalProperties: false
      required: [run_id, step]
      properties:
        run_id: {type: string}
        step: {type: string, example: answer}

    StepStatus:
      type: string
      enum: [done, failed, begun]
      description: |
        | status | means | a later attempt |
        | --- | --- | --- |
        | `done` (default) | It gave `result` | gets the result |
        | `failed` | It threw `error` | forgets it, if it was not `begun` first and only such failures follow it |
        | `begun` | It is about to run, and must never run twice | sees it as it last was |

    Step:
      type: object
      additionalProperties: false
      required: [name, status]
      properties:
        name: {type: string, example: order}
        status: {$ref: "#/components/schemas/StepStatus"}
        result: {$ref: "#/components/schemas/AnyJSON"}
        error: {type: string}
        text: {type: string, description: What the page was shown during the step.}
        once: {type: boolean, description: True if it was `begun` before it ran.}
        request: {type: object, additionalProperties: true, description: What an approval asked.}
        retryable: {type: boolean, description: Whether its failure may pass.}
        retry_after_seconds: {type: integer}
        usage: {$ref: "#/components/schemas/Usage"}
        run_status:
          allOf: [{$ref: "#/components/schemas/RunStatus"}]
          description: In the reply to the call that records it. It tells the worker of a cancel.

    Job:
      type: object
      additionalProperties: false
      required: [run_id, claim_token, session_id, status, started_at, updated_at, metadata, cancelled, deadline_at, message_id, attempt, owner, workspace, message, resumed, steps, continues]
      properties:
        run_id: {type: string}
        claim_token: {type: string, description: The worker's secret.}
        session_id: {type: string, example: demo}
        status: {$ref: "#/components/schemas/RunStatus"}
        started_at: {$ref: "#/components/schemas/Time"}
        updated_at: {$ref: "#/components/schemas/Time"}
        metadata: {$ref: "#/components/schemas/Metadata"}
        cancelled: {type: boolean}
        deadline_at: {$ref: "#/components/schemas/Deadline"}
        message_id: {type: string}
        attempt: {type: integer, minimum: 1}
        owner: {type: string, nullable: true, description: Null for an unowned session., example: "user:1"}
        workspace: {type: string, nullable: true, description: Null for the site's own sessions.}
        message: {$ref: "#/components/schemas/Message"}
        usage: {$ref: "#/components/schemas/Usage"}
        steps:
          type: array
          description: The message's journal, in the order recorded.
          items: {$ref: "#/components/schemas/Step"}
        continues: {type: string, nullable: true, description: The step at which this very run stopped.}
        resumed:
          type: object
          nullable: true
          description: The last pause of this run, or null if it has had none.
          additionalProperties: false
          required: [request, state, answer]
          properties:
            step: {type: string, description: The step that the answer was recorded as.}
            request: {$ref: "#/components/schemas/Metadata"}
            state: {$ref: "#/components/schemas/Metadata"}
            answer: {$ref: "#/components/schemas/Metadata"}

    Event:
      type: object
      additionalProperties: false
      required: [id, type, message, metadata, created_at]
      properties:
        id: {type: string, example: "1"}
        type: {type: string, description: "The server writes `run_started`, `cancel_requested`, `status_changed` and `run_finished`.", example: tool_call}
        message: {type: string, example: Searching the site}
        metadata: {$ref: "#/components/schemas/Metadata"}
        created_at: {$ref: "#/components/schemas/Time"}

    AppendedEvent:
      type: object
      additionalProperties: false
      required: [id, type, message, metadata, created_at]
      properties:
        id: {type: string, example: "1"}
        type: {type: string, example: tool_call}
        message: {type: string, example: Searching the site}
        metadata: {$ref: "#/components/schemas/Metadata"}
        created_at: {$ref: "#/components/schemas/Time"}
        run_status:
          allOf: [{$ref: "#/components/schemas/RunStatus"}]
          description: Stop work if it is `cancelling`. It is absent only from the replay of a call that version 0.1.0 answered.

    EventPage:
      type: object
      additionalProperties: false
      required: [events, cursor, has_more]
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        cursor: {type: string, description: "Send it as `cursor` for the events after these, now or later.", example: "2"}
        has_more: {type: boolean, description: True if more events can be read now., example: false}

    Turn:
      type: object
      additionalProperties: false
      required: [message_id, run_id, status, attempt, message, reply, tools, usage, truncated, started_at]
      properties:
        message_id: {type: string}
        run_id: {type: string}
        status: {$ref: "#/components/schemas/RunStatus"}
        attempt: {type: integer, minimum: 1}
        message: {type: string, description: The first 64 KiB of the message's text., example: Where is my order?}
        reply: {type: string, description: "The run's `delta` events, joined.", example: It ships today.}
        tools:
          type: array
          description: The run's `tool_call` events, each with its `tool_result`, or null until there is one. Browsers see no credentials in them.
          items:
            type: object
            additionalProperties: false
            required: [id, name, input, result]
            properties:
              id: {type: string, description: "The worker's, which need not be unique.", example: c1}
              name: {type: string, example: find_order}
              label: {type: string, description: What a page may show in place of the name.}
              input: {$ref: "#/components/schemas/AnyJSON"}
              result: {$ref: "#/components/schemas/AnyJSON"}
        usage: {$ref: "#/components/schemas/Usage"}
        truncated: {type: boolean, description: "Part of the message, the reply or the tools is left out for its size. The run's events have the whole reply.", example: false}
        started_at: {$ref: "#/components/schemas/Time"}

    TurnPage:
      type: object
      additionalProperties: false
      required: [turns, before]
      properties:
        turns: {type: array, items: {$ref: "#/components/schemas/Turn"}}
        before: {type: string, description: "Leads to the older turns, and is empty at the start of the conversation. A page may have no turns and yet lead on.", example: ""}

    Enqueued:
      type: object
      additionalProperties: false
      required: [queued_message_id, session_id, run_id, status, position, run_active]
      properties:
        queued_message_id: {type: string}
        session_id: {type: string, example: demo}
        run_id: {type: string, example: run-1}
        status: {type: string, enum: [queued]}
        position: {type: integer, minimum: 1, description: Its place among the waiting messages.}
        run_active: {type: boolean, description: "A run is active and not cancelling, so a worker that finishes with `if_drained` will see the message."}

    Message:
      type: object
      additionalProperties: false
      required: [queued_message_id, session_id, run_id, agent, message, attachments, client_context, created_at, attempt]
      properties:
        queued_message_id: {type: string}
        session_id: {type: string, example: demo}
        run_id: {type: string, example: run-1}
        agent: {type: string, example: ""}
        message: {type: string, example: "And in French?"}
        attachments: {$ref: "#/components/schemas/Attachments"}
        client_context: {$ref: "#/components/schemas/Metadata"}
        created_at: {$ref: "#/components/schemas/Time"}
        attempt: {type: integer, minimum: 1, description: It grows each time that the message goes back to the queue.}
        reason: {type: string, enum: [failed, stalled, owner_forbidden], description: Why a failed message failed.}
        retry_by:
          allOf: [{$ref: "#/components/schemas/Role"}]
          description: Who may retry a failed message.
        error: {$ref: "#/components/schemas/WorkerError"}

    MessageList:
      type: object
      additionalProperties: false
      required: [messages]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}

    Claim:
      type: object
      additionalProperties: false
      required: [messages, queued]
      properties:
        messages: {type: array, items: {$ref: "#/components/schemas/Message"}}
        claim_id: {type: string, description: Present if there are messages to ack.}
        queued: {$ref: "#/components/schemas/Queued"}
        run_status:
          allOf: [{$ref: "#/components/schemas/RunStatus"}]
          description: Present if the claim named a run. Stop work if it is `cancelling`.

    Grant:
      type: object
      additionalProperties: false
      required: [name, token, fence, expires_at]
      properties:
        name: {type: string, example: nightly-import}
        token: {type: string, example: a-secret-of-my-own}
        fence: {$ref: "#/components/schemas/Fence"}
        expires_at: {$ref: "#/components/schemas/Time"}

    Lease:
      type: object
      additionalProperties: false
      required: [name, status, holder, expires_at, fence, metadata]
      properties:
        name: {type: string, example: nightly-import}
        status: {type: string, enum: [held, stale, unlocked], description: "A `stale` lease has expired, and anyone may take it."}
        holder: {type: string, example: web-1}
        expires_at: {type: string, format: date-time, nullable: true, description: Null if it is unlocked.}
        fence: {$ref: "#/components/schemas/Fence"}
        metadata: {$ref: "#/components/schemas/Metadata"}

    LeasePage:
      type: object
      additionalProperties: false
      required: [leases, cursor]
      properties:
        leases: {type: array, items: {$ref: "#/components/schemas/Lease"}}
        cursor: {$ref: "#/components/schemas/NextCursor"}

    Slot:
      type: object
      additionalProperties: false
      required: [name, scope, slot, fence, expires_at]
      properties:
        name: {type: string, description: The slot's name as a lease.}
        scope: {type: string, example: site}
        slot: {type: integer, minimum: 1}
        fence: {$ref: "#/components/schemas/Fence"}
        expires_at: {$ref: "#/components/schemas/Time"}

    SlotGrant:
      type: object
      additionalProperties: false
      required: [token, leases]
      properties:
        token: {type: string}
        leases: {type: array, items: {$ref: "#/components/schemas/Slot"}}

    Value:
      type: object
      additionalProperties: false
      required: [key, value]
      properties:
        key: {type: string, example: generation}
        value: {type: string, nullable: true, description: Null if it was never set., example: "1"}

    Health:
      type: object
      additionalProperties: false
      required: [status]
      properties:
        status: {type: string, enum: [ok]}

    Problem:
      type: object
      description: An RFC 9457 problem.
      additionalProperties: false
      required: [type, title, status, code, detail, request_id]
      properties:
        type: {type: string, enum: ["about:blank"]}
        title: {type: string, description: The name of the status.}
        status: {type: integer, minimum: 400, maximum: 599}
        code:
          type: string
          description: |
            What to branch on. 423, 429 and 503 come with `Retry-After`.

            | Status | `code` | Meaning |
            | --- | --- | --- |
            | 400 | `invalid_request` | A field, the body or the query is wrong |
            | 400 | `invalid_owner` | `Runctl-Owner` is malformed |
            | 400 | `invalid_workspace` | `Runctl-Workspace` is malformed |
            | 400 | `invalid_site` | `Runctl-Site` names no site that is in use |
            | 401 | `unauthenticated` | The key or token is missing, wrong or expired |
            | 403 | `owner_forbidden` | The session or run id is not this owner's |
            | 403 | `owner_required` | The call needs `Runctl-Owner` |
            | 403 | `session_store_required` | The server has `--sessions none`, so it cannot check an owner |
            | 403 | `claim_token_mismatch` | `claim_token` is not the run's |
            | 403 | `scope_forbidden` | A browser token does not allow the call |
            | 403 | `origin_forbidden` | Model calls may not go to the URL's origin; see `--model-origin` |
            | 404 | `not_found` | There is no such route, run or message |
            | 405 | `method_not_allowed` | The route does not take the method, or sessions are not `builtin` |
            | 409 | `already_started` | The run id has been used |
            | 409 | `session_busy` | The session has an active run; see `active_run_ids` |
            | 409 | `run_finished` | The run has ended |
            | 409 | `status_changed` | The run's status is not `if_status`, or `pause_id` is not its open pause |
            | 409 | `not_a_job` | The run was started by hand, so it has no steps, pause or resume |
            | 409 | `layout_unsupported` | Jobs need the `rows` layout; run `runctl-server import` |
            | 409 | `step_exists` | The step is already recorded, and this call says something else of it |
            | 409 | `sequence_gap` | `seq` skips a number |
            | 409 | `queue_not_empty` | Messages wait or are unacked |
            | 409 | `claim_expired` | The claim's messages went back to the queue, or a repeated take's job is over |
            | 409 | `wakes_off` | The server has no `--wake-url` |
            | 409 | `lease_lost` | The lease has expired, or is another's |
            | 409 | `value_changed` | The value is not `expected` |
            | 409 | `state_corrupt` | A stored row cannot be read, and is left as it is; run `runctl-server doctor` |
            | 413 | `too_large` | The body, an event or a row is past its limit |
            | 415 | `unsupported_media_type` | The body is neither JSON nor a form, or is compressed |
            | 422 | `idempotency_key_reused` | The key was first sent with another body |
            | 423 | `lock_timeout` | Another process held the mutex for all of `--lock-wait` |
            | 423 | `lock_lost` | The mutex was lost before the commit |
            | 423 | `lease_held` | Someone else holds the lease; see `holder` and `expires_at` |
            | 423 | `slots_full` | A scope has no free slot; see `scope`, `limit` and `active` |
            | 429 | `queue_full` | The session's queue is at its limit |
            | 429 | `overloaded` | The server, or the session, has too much in progress |
            | 429 | `budget_exceeded` | The model call would pass the day's budget; see `scope` and `Retry-After` |
            | 500 | `internal_error` | A bug; the server's log has the cause under `request_id` |
            | 503 | `storage_unavailable` | The database does not answer |
            | 503 | `session_store_unavailable` | The session source does not answer |
            | 503 | `outcome_unknown` | The connection broke during the commit, or an erase was cut short; retry with the same key or token |
          enum:
            [invalid_request, invalid_owner, invalid_workspace, invalid_site, unauthenticated, owner_forbidden, owner_required,
             session_store_required, claim_token_mismatch, scope_forbidden, not_found, method_not_allowed, already_started, session_busy,
             run_finished, status_changed, step_exists, sequence_gap, queue_not_empty, claim_expired, lease_lost, value_changed, state_corrupt, too_large,
             unsupported_media_type, idempotency_key_reused, lock_timeout, lock_lost, lease_held, slots_full, queue_full, overloaded,
             origin_forbidden, budget_exceeded, not_a_job, layout_unsupported, wakes_off, internal_error, storage_unavailable, session_store_unavailable, outcome_unknown]
        detail: {type: string, description: "The cause and the field, for a person. Its wording may change."}
        request_id: {type: string, description: "The same as the `X-Request-Id` header, and in the server's log."}
        active_run_ids: {type: array, items: {type: string}, description: With `session_busy`.}
        holder: {type: string, description: With `lease_held`.}
        expires_at: {type: string, format: date-time, description: With `lease_held`.}
        scope: {type: string, description: "With `slots_full`, and as `owner` or `site` with `budget_exceeded`."}
        limit: {type: integer, description: With `slots_full`.}
        active: {type: integer, description: With `slots_full`.}
