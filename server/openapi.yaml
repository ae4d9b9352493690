openapi: 3.0.3
info:
  title: Pawl
  version: "1"
  description: |
    Sessions with an LLM agent. The host decides who is calling and what they may do; `pawl serve` takes a
    bearer token. Responses may gain fields, and streams may gain events: ignore those you do not know.
security: [{bearer: []}]
paths:
  /v1/sessions:
    get:
      operationId: listSessions
      summary: List sessions, in order of id or newest first, without their calls
      parameters:
        - {name: phase, in: query, description: Of the current or latest run, schema: {$ref: "#/components/schemas/Phase"}}
        - {name: agent, in: query, description: Of the current or latest run, schema: {type: string}}
        - {name: principal, in: query, description: One who has sent it an input, schema: {type: string}}
        - {name: prefix, in: query, description: Of the id, schema: {type: string}}
        - {$ref: "#/components/parameters/order"}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [sessions]
                properties:
                  sessions: {type: array, items: {$ref: "#/components/schemas/Session"}}
                  unreadable: {$ref: "#/components/schemas/Unreadable"}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/pending:
    get:
      operationId: listPending
      summary: List the calls that wait for a person, oldest first
      parameters: [{$ref: "#/components/parameters/after"}, {$ref: "#/components/parameters/limit"}]
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [pending]
                properties:
                  pending: {type: array, items: {$ref: "#/components/schemas/Call"}}
                  unreadable: {$ref: "#/components/schemas/Unreadable"}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/detached:
    get:
      operationId: listDetached
      summary: List the detached calls that have not ended, session by session
      parameters:
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [detached]
                properties:
                  detached: {type: array, items: {$ref: "#/components/schemas/Call"}}
                  unreadable: {$ref: "#/components/schemas/Unreadable"}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/approvals:
    get:
      operationId: listApprovals
      summary: List approvals, oldest first, or with a requester session by session
      parameters:
        - {name: state, in: query, description: By default pending, schema: {$ref: "#/components/schemas/ApprovalState"}}
        - {name: requester, in: query, description: The principal whose run asked, schema: {type: string}}
        - {name: session, in: query, schema: {type: string}}
        - {name: run, in: query, schema: {type: string}}
        - {name: since, in: query, description: Only those that were asked for then or later, schema: {$ref: "#/components/schemas/Time"}}
        - {$ref: "#/components/parameters/after"}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [approvals]
                properties:
                  approvals: {type: array, items: {$ref: "#/components/schemas/Call"}}
                  unreadable: {$ref: "#/components/schemas/Unreadable"}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/approvals/cancel:
    post:
      operationId: cancelApprovals
      summary: Cancel the calls that wait for approvals which a principal asked for, in the sessions where the caller may cancel
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [requester]
              properties:
                requester: {type: string}
                reason: {type: string, description: For the model}
      responses:
        "200":
          description: The cancellations are durable
          content:
            application/json:
              schema:
                type: object
                required: [cancelled]
                properties:
                  cancelled: {type: integer}
                  unreadable: {$ref: "#/components/schemas/Unreadable"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/complete:
    post:
      operationId: complete
      summary: End the step that a token belongs to, with a result or an error
      description: The same completion again succeeds, and does nothing. A wrong token is `unknown`, a late one `expired`, and another result `decided`.
      security: [{step: []}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              minProperties: 1
              maxProperties: 1
              properties:
                result: {nullable: true, description: "A string is given to the step as it is, and any other value as JSON"}
                error: {type: string, minLength: 1}
      responses:
        "202":
          description: The completion is durable
          content: {application/json: {schema: {type: object}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/usage:
    get:
      operationId: getUsage
      summary: Add up what the namespace has spent
      parameters:
        - name: by
          in: query
          description: Without it there is one total, whose key is `total`.
          schema: {type: string, enum: [session, principal, agent, model, day]}
        - {name: principal, in: query, description: Only what this principal spent, schema: {type: string}}
        - {name: since, in: query, description: "The first day that counts, in UTC", schema: {type: string, format: date}}
        - {name: until, in: query, description: The last day that counts, schema: {type: string, format: date}}
      responses:
        "200":
          description: The totals, in order of key
          content:
            application/json:
              schema:
                type: object
                required: [usage]
                properties:
                  usage: {type: array, items: {$ref: "#/components/schemas/Total"}}
                  unreadable: {$ref: "#/components/schemas/Unreadable"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: getSession
      summary: Read a session's state
      parameters: [{$ref: "#/components/parameters/view"}]
      responses:
        "200":
          description: The session
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: {$ref: "#/components/responses/Problem"}
    delete:
      operationId: deleteSession
      summary: Remove a session and those of its sub-agents, but keep what they spent in the totals
      responses:
        "200":
          description: It is gone
          content: {application/json: {schema: {type: object, required: [session, runs], properties: {session: {type: string}, runs: {type: array, items: {type: string}}}}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/turns:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: listTurns
      summary: Read the transcript of the live branch, oldest or newest first
      parameters:
        - {name: role, in: query, schema: {type: string, enum: [user, assistant, tool]}}
        - {$ref: "#/components/parameters/order"}
        - {name: after, in: query, description: The depth of the last turn that was read, schema: {type: integer, minimum: 0}}
        - {$ref: "#/components/parameters/limit"}
        - {$ref: "#/components/parameters/view"}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [turns]
                properties:
                  turns: {type: array, items: {$ref: "#/components/schemas/Turn"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/timeline:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: getTimeline
      summary: Replay a session, for a caller who may also inspect it
      responses:
        "200":
          description: >-
            The data of the replay page, for the console of the same release. Only the fields named here are
            promised to stay as they are.
          content:
            application/json:
              schema:
                type: object
                additionalProperties: true
                required: [session, floor, steps]
                properties:
                  session: {type: string}
                  floor: {type: integer, description: "The commit that the replay began with, or zero if no signal was dropped"}
                  error: {type: string, description: "The damage, divergence or newer rules that ended the replay"}
                  cut: {type: boolean, description: Later steps were left out because of the server's limit on memory}
                  steps: {type: array, items: {type: object, additionalProperties: true}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/events:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: streamEvents
      summary: Follow a session, from its start or from where a reader left off
      parameters:
        - {$ref: "#/components/parameters/depth"}
        - name: Last-Event-ID
          in: header
          description: The id of the last event received, from any server. It overrides `after`.
          schema: {type: string}
      responses:
        "200":
          description: |
            Server-sent events. Each one's data has the schema that `Events` gives for its name. A request that
            accepts `text/event-stream` by name gets an empty stream in place of a 503, so that `EventSource` reconnects.
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/runs:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: listRuns
      summary: List runs, oldest first, without their replies
      parameters:
        - {name: after, in: query, description: A run's number, schema: {type: integer, minimum: 0}}
        - {$ref: "#/components/parameters/limit"}
      responses:
        "200":
          description: A page
          content:
            application/json:
              schema:
                type: object
                required: [runs]
                properties:
                  runs: {type: array, items: {$ref: "#/components/schemas/Run"}}
                  next: {$ref: "#/components/schemas/Next"}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: submit
      summary: Submit an input; the first one creates the session
      parameters: [{$ref: "#/components/parameters/key"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                text: {type: string}
                files: {$ref: "#/components/schemas/Files"}
                metadata: {$ref: "#/components/schemas/Metadata"}
                expect: {$ref: "#/components/schemas/Expect"}
                agent: {$ref: "#/components/schemas/Agent"}
                busy: {type: string, enum: [queue, inject, interrupt, supersede, reject], default: queue}
                not_before: {$ref: "#/components/schemas/NotBefore"}
                schema: {type: object, nullable: true, description: 'A JSON Schema with "type": "object", which the final reply must fit. The run then has a `value`'}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/runs/{run}:
    parameters: [{$ref: "#/components/parameters/session"}, {$ref: "#/components/parameters/run"}]
    get:
      operationId: getRun
      summary: Read a run and its latest reply
      description: An input that has yet to start is `idle`. One that was absorbed gives the run that it joined.
      parameters:
        - name: wait
          in: query
          description: First wait up to this many seconds for the run to end, or to be held for a person. If it is stranded, the answer is an error.
          schema: {type: integer, minimum: 0, maximum: 60}
      responses:
        "200":
          description: The run
          content: {application/json: {schema: {$ref: "#/components/schemas/Run"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/runs/{run}/abort:
    parameters: [{$ref: "#/components/parameters/session"}, {$ref: "#/components/parameters/run"}]
    post:
      operationId: abort
      summary: End a run, or withdraw an input that has yet to start
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                withdraw: {type: boolean, description: Also withdraw every waiting input}
                reason: {type: string, description: Ends the message of the run's error}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/invoke:
    parameters: [{$ref: "#/components/parameters/session"}]
    post:
      operationId: invoke
      summary: Start a run that calls one tool and no model; the result is its reply
      parameters: [{$ref: "#/components/parameters/key"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [tool]
              properties:
                tool: {type: string}
                input: {type: object, description: The arguments}
                metadata: {$ref: "#/components/schemas/Metadata"}
                expect: {$ref: "#/components/schemas/Expect"}
                agent: {$ref: "#/components/schemas/Agent"}
                busy: {type: string, enum: [queue, interrupt, supersede, reject], default: queue}
                not_before: {$ref: "#/components/schemas/NotBefore"}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/whatif:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: getWhatIfForm
      summary: Read what a what-if from a model call can change, as today's agent has it
      parameters:
        - {name: run, in: query, schema: {type: string}}
        - {name: request, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The agent's prompt, models and tools
          content:
            application/json:
              schema:
                type: object
                required: [system, model, models, tools]
                properties:
                  system: {type: string}
                  model: {type: string}
                  models: {type: array, items: {type: string}}
                  tools: {type: array, items: {type: string}}
        default: {$ref: "#/components/responses/Problem"}
    post:
      operationId: whatIf
      summary: Try one run again from a model call, with a live model and the recorded results of tools
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                run: {type: string, description: By default the first of the live branch}
                request: {type: integer, minimum: 0, description: "The run's model call, from 1"}
                system: {type: string, description: In place of the agent's}
                model: {type: string, description: One of the agent's}
                tools: {type: array, items: {type: string}, description: Those to keep}
      responses:
        "200":
          description: The report, with one result, as docs/whatif.md describes it
          content:
            application/json:
              schema:
                type: object
                required: [same, changed, failed, skipped, spent, results]
                properties:
                  same: {type: integer}
                  changed: {type: integer}
                  failed: {type: integer}
                  skipped: {type: integer}
                  spent: {$ref: "#/components/schemas/Usage"}
                  results: {type: array, items: {type: object, required: [case, status]}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/calls/{call}:
    parameters: [{$ref: "#/components/parameters/session"}, {$ref: "#/components/parameters/call"}]
    get:
      operationId: getCall
      summary: Read how a call stands or ended, with its steps
      responses:
        "200":
          description: The call
          content: {application/json: {schema: {$ref: "#/components/schemas/Call"}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/calls/{call}/cancel:
    parameters: [{$ref: "#/components/parameters/session"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: cancel
      summary: End a detached call, or one that holds up its run
      requestBody:
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                reason: {type: string, description: For the model}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/calls/{call}/decide:
    parameters: [{$ref: "#/components/parameters/session"}, {$ref: "#/components/parameters/call"}]
    post:
      operationId: decide
      summary: Approve, deny, answer or rerun a pending call
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              required: [choice]
              properties:
                choice: {type: string, enum: [approve, deny, answer, rerun]}
                text: {type: string, description: "The answer, or the reason"}
                input: {type: object, description: "With an approval, the arguments to run instead"}
                mode:
                  type: string
                  enum: [manual, accept-edits, auto]
                  description: With an approval, loosens the mode for the rest of the run
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/sessions/{session}/revise:
    parameters: [{$ref: "#/components/parameters/session"}]
    post:
      operationId: revise
      summary: Replace a user's turn and all that followed it
      description: Name either the turn or its run. With no text or files, the same words are asked again.
      parameters: [{$ref: "#/components/parameters/key"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: false
              properties:
                turn: {type: string}
                run: {type: string}
                text: {type: string}
                files: {$ref: "#/components/schemas/Files"}
                metadata: {$ref: "#/components/schemas/Metadata"}
                expect: {$ref: "#/components/schemas/Expect"}
                agent: {$ref: "#/components/schemas/Agent"}
                confirm: {type: string, description: The digest of the `unconfirmed` error}
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/agui:
    post:
      operationId: agui
      summary: Take an AG-UI RunAgentInput, if the host has added that protocol
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: true
              required: [threadId, runId, messages]
              properties:
                threadId: {type: string, description: The session}
                runId: {type: string, maxLength: 256, description: "The client's own, which the events repeat"}
                messages: {type: array, items: {type: object, description: A Message}}
                tools: {type: array, items: {type: object, description: "A Tool, ignored unless the host allows them"}}
                resume: {type: array, items: {type: object, description: A ResumeEntry}}
      responses:
        "200":
          description: AG-UI events. A `RUN_ERROR`, whose code is the kind, stands in for any 4xx but 401, 403, 405 and 429
          content: {text/event-stream: {schema: {type: string}}}
        default: {$ref: "#/components/responses/Problem"}
  /v1/chat:
    post:
      operationId: chat
      summary: Take what the AI SDK's useChat posts
      parameters: [{$ref: "#/components/parameters/features"}]
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              additionalProperties: true
              required: [id, messages]
              properties:
                id: {type: string, description: The session}
                messages: {type: array, minItems: 1, items: {type: object, description: A UIMessage}}
                trigger: {type: string}
                messageId: {type: string}
                confirm: {type: string, description: As for revise}
                last: {type: string, description: "With a regeneration or an edit, the id of the client's last message before it. If the chat has gone on, the answer is `stale`"}
                agent: {description: "As for submit, but ignored if the host lets nobody choose"}
      responses:
        "200": {$ref: "#/components/responses/Message"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/chat/{session}/stream:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: resumeChat
      summary: Replay the run under way as a UI message, and follow it
      parameters:
        - {$ref: "#/components/parameters/features"}
        - {name: run, in: query, description: "Replay this run instead, even if it has ended", schema: {type: string}, allowEmptyValue: true}
      responses:
        "200": {$ref: "#/components/responses/Message"}
        "204": {description: No run is under way}
        default: {$ref: "#/components/responses/Problem"}
  /v1/chat/{session}/messages:
    parameters: [{$ref: "#/components/parameters/session"}]
    get:
      operationId: chatMessages
      summary: Give the live branch as UI messages
      parameters:
        - {name: last, in: query, description: The id of the client's last message, schema: {type: string}, allowEmptyValue: true}
        - {name: before, in: query, description: "The last page's `earlier`", schema: {type: integer, minimum: 1}}
        - {name: asked, in: query, description: "The ids of the approvals that the client shows as open, with spaces between", schema: {type: string}, allowEmptyValue: true}
      responses:
        "200":
          description: The messages, of which a session that does not exist has none
          content:
            application/json:
              schema:
                type: object
                additionalProperties: false
                required: [messages]
                properties:
                  messages: {type: array, items: {type: object, description: A UIMessage}}
                  running: {type: string, description: "The run under way, whose stream has the rest"}
                  earlier: {type: integer, description: "How many messages come before these, if not all fit in a page"}
        "204": {description: "The message `last` is that of the latest run, and each of `asked` is still open"}
        default: {$ref: "#/components/responses/Problem"}
  /v1/chat/{session}/stop:
    parameters: [{$ref: "#/components/parameters/session"}]
    post:
      operationId: stopChat
      summary: Abort the run under way, and withdraw the inputs that wait
      responses:
        "202": {$ref: "#/components/responses/Accepted"}
        "204": {description: No run is under way or waiting}
        default: {$ref: "#/components/responses/Problem"}
components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    step: {type: http, scheme: bearer, description: The token that a step handed out}
  parameters:
    session: {name: session, in: path, required: true, schema: {type: string, pattern: "^[A-Za-z0-9_][A-Za-z0-9_.:@-]{0,127}$"}}
    run: {name: run, in: path, required: true, schema: {type: string}}
    call: {name: call, in: path, required: true, schema: {type: string}}
    after: {name: after, in: query, description: The last page's `next`, schema: {type: string}}
    depth: {name: after, in: query, description: Skip the turns up to this depth, schema: {type: integer, minimum: 0}}
    order: {name: order, in: query, schema: {type: string, enum: [newest]}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 1, maximum: 1000, default: 100}}
    view:
      name: view
      in: query
      description: Adds a session's `config` or a turn's `model` and `provider`, for a caller who may inspect.
      schema: {type: string, enum: [full]}
    features:
      name: Pawl-Chat-Features
      in: header
      description: "`reset-step`, if the client has that chunk, as version 7 of the AI SDK does"
      schema: {type: string}
    key:
      name: Idempotency-Key
      in: header
      description: In one session, the same key and input give the first run again. Another input is a `conflict`.
      schema: {type: string, maxLength: 256}
  responses:
    Accepted:
      description: The command is durable. For a detached call, the run is the one that will tell its outcome
      content:
        application/json:
          schema:
            type: object
            required: [session, run]
            properties: {session: {type: string}, run: {type: string}}
    Message:
      description: The AI SDK's UI message stream, version 1
      content: {text/event-stream: {schema: {type: string}}}
    Problem:
      description: |
        400, 405, 408 or 415 `invalid`; 401 `unauthenticated`; 403 `forbidden`; 404 `not_found` or `unknown`;
        409 `busy`, `stale`, `conflict`, `decided`, `stranded` or `unconfirmed`; 410 `expired` or `withdrawn`; 413 `too_large`;
        429 `busy`, if the session's queue is full, or `quota`, if all that may be spent has been;
        500 `internal`; 503 `unavailable`, during a shutdown or while the store is down,
        `overloaded`, when too many runs wait or too many streams or bytes are in hand, or `unresolved`,
        while the host cannot supply the agent.
      headers:
        Retry-After:
          description: With a 429 or a 503, the seconds to wait before trying again.
          schema: {type: integer}
      content:
        application/json:
          schema:
            type: object
            required: [error]
            properties:
              error:
                type: object
                required: [kind, message]
                properties:
                  kind: {type: string}
                  message: {type: string}
                  run: {type: string, description: "For `conflict`, the run that first used the key"}
                  digest: {type: string, description: "For `unconfirmed`, what to confirm"}
  schemas:
    Next: {type: string, description: Present if there is more; pass it as `after`}
    Unreadable: {type: array, items: {type: string}, description: "Sessions that were left out because they are damaged or newer; the log says which"}
    Agent: {type: string, maxLength: 128, description: "The agent that the input is for, if the host lets the caller choose"}
    Expect: {type: integer, format: int64, description: Fail as `stale` unless this is the session's version}
    Metadata: {type: object, additionalProperties: {type: string}}
    Time: {type: string, format: date-time}
    NotBefore: {type: string, format: date-time, description: The input joins the queue only then. It takes no other `busy` than `queue`}
    ApprovalState: {type: string, enum: [pending, approved, denied, expired, cancelled, superseded]}
    Phase: {type: string, enum: [idle, invoking, streaming, dispatching, compacting, settled, faulted]}
    Reason: {type: string, nullable: true, description: "Why the run settled: stop, length, content_filter, other or policy"}
    Outcome: {type: string, enum: [success, error, denied, not_run, unknown]}
    Input: {nullable: true, description: "A call's arguments, or null if they are not JSON"}
    Files:
      type: array
      items:
        type: object
        additionalProperties: false
        required: [media_type]
        properties:
          name: {type: string}
          media_type: {type: string}
          data: {type: string, format: byte}
          url: {type: string, description: "In place of data; http or https"}
    Fault:
      type: object
      nullable: true
      required: [kind, message]
      properties: {kind: {type: string}, message: {type: string}}
    Figure:
      type: object
      required: [provenance]
      properties:
        value: {type: integer, format: int64}
        provenance: {type: string, enum: [reported, computed, estimated, unavailable]}
    Usage:
      type: object
      required: [input, output, reasoning, cache_read, cache_write, cost]
      properties:
        input: {$ref: "#/components/schemas/Figure"}
        output: {$ref: "#/components/schemas/Figure"}
        reasoning: {$ref: "#/components/schemas/Figure"}
        cache_read: {$ref: "#/components/schemas/Figure"}
        cache_write: {$ref: "#/components/schemas/Figure"}
        cost: {$ref: "#/components/schemas/Figure"}
        currency: {type: string, description: Cost is in billionths of it}
    Total:
      type: object
      required: [key, usage]
      properties:
        key: {type: string, description: "Empty for no principal or agent name, and for what was erased"}
        usage: {$ref: "#/components/schemas/Usage"}
        costs: {type: object, additionalProperties: {$ref: "#/components/schemas/Figure"}, description: "By currency, if there is more than one"}
    Session:
      type: object
      description: Agent, phase, reason, detail, error, steps and usage are those of the current or latest run. `total_usage` is that of all its runs; events leave it out.
      required: [session, version, depth, phase, reason, error, steps, usage]
      properties:
        session: {type: string}
        version: {type: integer, format: int64}
        depth: {type: integer, description: The length of the transcript}
        run: {type: string}
        agent: {type: string, description: Absent if the agent has no name}
        phase: {$ref: "#/components/schemas/Phase"}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string}
        error: {$ref: "#/components/schemas/Fault"}
        usage: {$ref: "#/components/schemas/Usage"}
        steps: {type: integer}
        total_usage: {$ref: "#/components/schemas/Usage"}
        principal: {type: string, description: "Only in a list: who began it"}
        status: {type: string, description: "Only in a list, if it is unfinished: running, queued, scheduled, held, stranded or unknown"}
        stranded: {type: string, description: "With that status: why"}
        parent: {type: string, description: The session that runs this one as a sub-agent}
        metadata: {$ref: "#/components/schemas/Metadata"}
        created: {$ref: "#/components/schemas/Time"}
        held: {type: boolean, description: The run can only wait for a person}
        pending: {type: array, items: {$ref: "#/components/schemas/Call"}, description: "What a person can decide now, with detached calls"}
        calls: {type: array, items: {$ref: "#/components/schemas/Call"}, description: The round in progress}
        waiting: {type: array, items: {type: string}, description: The runs that have yet to start}
        detached: {type: array, items: {$ref: "#/components/schemas/Call"}, description: The detached calls whose outcomes the model has yet to be told}
        scheduled:
          type: array
          description: The inputs whose time has not come
          items: {type: object, required: [run, not_before], properties: {run: {type: string}, not_before: {$ref: "#/components/schemas/Time"}}}
        config: {type: object, description: Only in the full view}
    Run:
      type: object
      description: The stored record, which stays `invoking` while its session shows `streaming`.
      required: [id, number, phase, reason, error, usage, steps]
      properties:
        id: {type: string}
        number: {type: integer}
        agent: {type: string, description: Absent if the agent has no name}
        phase: {$ref: "#/components/schemas/Phase"}
        reason: {$ref: "#/components/schemas/Reason"}
        detail: {type: string}
        error: {$ref: "#/components/schemas/Fault"}
        usage: {$ref: "#/components/schemas/Usage"}
        steps: {type: integer}
        started: {$ref: "#/components/schemas/Time"}
        ended: {$ref: "#/components/schemas/Time"}
        invalidated: {$ref: "#/components/schemas/Time"}
        reply: {$ref: "#/components/schemas/Turn"}
        value: {type: object, description: "Only when one run is read, its input had a `schema`, and its reason is `stop`: the reply, which fits that schema"}
        held: {type: boolean, description: "Only when one run is read: it, or the run that it is queued behind, can only wait for a person"}
        pending: {type: array, items: {$ref: "#/components/schemas/Call"}, description: "With `held`: what a person can decide now"}
        not_before: {type: string, format: date-time, description: "Only when one run is read, while it is scheduled"}
    Call:
      type: object
      required: [id, name, input, raw_input, stage]
      properties:
        session: {type: string, description: Only in a list of calls or approvals}
        run: {type: string, description: "Only in such a list: the run that made the call"}
        agent: {type: string, description: "Only in such a list: the name of the run's agent"}
        blocked: {type: string, description: "Only in such a list: why this server would not run the call if it were approved"}
        state: {$ref: "#/components/schemas/ApprovalState"}
        decided: {$ref: "#/components/schemas/Time"}
        asked: {type: string, format: date-time, description: "Only in a list of calls or approvals: when it was held"}
        reason: {type: string, description: "Only in the list of approvals: the text of the decision"}
        decided_by: {type: string, description: "Only in the list of approvals, for a caller who may inspect"}
        id: {type: string}
        name: {type: string}
        input: {$ref: "#/components/schemas/Input"}
        raw_input: {type: string}
        proposed:
          type: object
          description: The arguments that the approver was shown, if they edited them
          properties: {input: {$ref: "#/components/schemas/Input"}, raw_input: {type: string}}
        detached: {type: boolean, description: "It is in no run. Among a session's `calls`, it is the receipt of such a call"}
        steps: {type: array, items: {$ref: "#/components/schemas/Call"}, description: "In the order they began, and without their results"}
        step: {type: string, enum: [work, sleep, approval, outside, agent], description: Only among `steps`}
        stage: {type: string, enum: [held, queued, running, done]}
        outcome: {$ref: "#/components/schemas/Outcome"}
        kind: {type: string, enum: [approval, question, indeterminate, client, child, sleep, outside], description: Why it is held}
        prompt: {type: string}
        asked_by: {type: string}
        expires: {$ref: "#/components/schemas/Time"}
    Turn:
      type: object
      required: [id, depth, role, blocks]
      properties:
        id: {type: string}
        depth: {type: integer}
        role: {type: string, enum: [user, assistant, tool]}
        blocks: {type: array, items: {$ref: "#/components/schemas/Block"}}
        status: {type: string, enum: [interrupted, superseded, empty, runtime]}
        run: {type: string}
        metadata: {$ref: "#/components/schemas/Metadata"}
        at: {$ref: "#/components/schemas/Time"}
        model: {type: string, description: Only in the full view}
        provider: {type: array, items: {type: object}, description: Only in the full view}
    Block:
      type: object
      required: [type]
      properties:
        type: {type: string, enum: [text, reasoning, file, source, tool_call, tool_result, opaque]}
        id: {type: string}
        name: {type: string}
        text: {type: string}
        input: {$ref: "#/components/schemas/Input"}
        raw_input: {type: string}
        outcome: {$ref: "#/components/schemas/Outcome"}
        files: {type: array, items: {$ref: "#/components/schemas/Block"}}
        media_type: {type: string}
        data: {type: string, format: byte}
        url: {type: string}
    Events:
      type: object
      description: The data of each server-sent event, by its name.
      properties:
        turn: {$ref: "#/components/schemas/Turn"}
        run: {$ref: "#/components/schemas/Run"}
        state: {$ref: "#/components/schemas/Session"}
        delta:
          type: object
          description: A piece of the next assistant turn.
          required: [run, type, text]
          properties: {run: {type: string}, type: {type: string, enum: [text, reasoning]}, text: {type: string}}
        discard: {type: object, description: The deltas since the last turn came to nothing.}
        reset:
          type: object
          description: Forget the deltas, and the turns deeper than depth. The live branch follows from there.
          required: [depth]
          properties: {depth: {type: integer}}
        stranded:
          type: object
          description: Nobody is driving the run, and this server cannot. The stream goes on if another process takes it.
          required: [run, message]
          properties: {run: {type: string}, message: {type: string}}
        call_changed: {$ref: "#/components/schemas/Call"}
        progress:
          type: object
          required: [call, text]
          properties: {call: {type: string}, text: {type: string}}
