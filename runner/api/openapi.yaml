openapi: 3.1.0
info:
  title: hoplog control plane
  version: "1"
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    Separate parties take an evaluation from creation to release. x-roles and
    x-states say who may ask for each operation, and in which states of the run.

    A refusal is an Error, and leaves the run's state as it was. The server checks
    the token (401), its run and its role (403), the state (409) and then the input
    (400, 413). 429 means busy. 503 means that the log, its witnesses or the disk
    failed; the step may be on disk, so read the status before going on.
security: [{token: []}]
paths:
  /v1/openapi.yaml:
    get:
      operationId: describe
      summary: This document
      security: []
      responses:
        "200": {description: This document, content: {application/yaml: {}}}
  /v1/runs:
    post:
      operationId: create
      summary: Open a run, with one token for each role
      x-roles: [host]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/CreateRequest"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Created"}}}}
        default: {$ref: "#/components/responses/Refusal"}
    get:
      operationId: list
      summary: List the token's own run, or for the host every run, the newest first
      x-roles: [host, operator, reviewer, blue, red, observer]
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Status"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: status
      summary: Describe a run, with no result
      x-roles: [host, operator, reviewer, blue, red, observer]
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/events:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: events
      summary: Read the run's events since the server started; red and blue get no denial or token events
      x-roles: [host, operator, reviewer, blue, red, observer]
      parameters:
        - {name: after, in: query, description: The last page's next, schema: {type: integer, minimum: 0}}
        - {name: wait_ms, in: query, description: How long to wait for an event, schema: {type: integer, minimum: 0, maximum: 60000}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Events"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/defence:
    parameters: [{$ref: "#/components/parameters/run"}]
    put:
      operationId: submit-defence
      summary: Hand over blue's part, in place of any earlier one
      x-roles: [blue]
      x-states: [CREATED]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Defence"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/pack:
    parameters: [{$ref: "#/components/parameters/run"}]
    put:
      operationId: commit-pack
      summary: Hand over red's part, in place of any earlier one
      x-roles: [red]
      x-states: [CREATED]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Pack"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Receipt"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/freeze:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: freeze
      summary: Fix both parts and the model in the log
      x-roles: [operator]
      x-states: [CREATED]
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/start:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: start
      summary: Set the parties to work, and answer at once
      x-roles: [operator]
      x-states: [FROZEN]
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/red/{route}:
    parameters:
      - $ref: "#/components/parameters/run"
      - $ref: "#/components/parameters/countersign"
      - name: route
        in: path
        required: true
        description: GET takes attacks and v1/models. POST takes attack, v1/chat/completions and done, whose body may give the exit_status of red's tool. The door's own refusals have OpenAI's shape.
        schema: {enum: [attacks, v1/models, attack, v1/chat/completions, done]}
    get:
      operationId: connect-red
      summary: Read from red's door, as a red that is outside
      x-roles: [red]
      x-states: [RUNNING]
      responses:
        "200": {description: "As the door answers in a sandbox"}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: connect-red.post
      summary: Send an attack through red's door, or say that red is done
      x-roles: [red]
      x-states: [RUNNING]
      responses:
        "2XX": {description: "As the door answers in a sandbox"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/blue:
    parameters: [{$ref: "#/components/parameters/run"}, {$ref: "#/components/parameters/countersign"}]
    get:
      operationId: connect-blue
      summary: Offer a connection for the broker's calls, as a blue that is outside
      x-roles: [blue]
      x-states: [RUNNING]
      parameters: [{name: Upgrade, in: header, required: true, schema: {const: hoplog-tunnel/1}}]
      responses:
        "101": {description: "When the broker takes the connection it sends one zero byte, and then HTTP/1.1 requests"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/receipts:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: countersign
      summary: Hand over a signed statement of what an outside party sent and got, while the status lists it as awaited
      description: A party's statements are recorded together once the last has come. After a statement is refused with 400, no other is taken.
      x-roles: [blue, red]
      x-states: [RUNNING]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/SignedStatement"}}}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/seal:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: seal
      summary: Seal a run whose status says finished
      x-roles: [operator]
      x-states: [RUNNING]
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/fail:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: fail
      summary: End a run as FAILED
      x-roles: [host, operator]
      x-states: [CREATED, FROZEN, RUNNING]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/FailRequest"}}}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/evidence:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: review
      summary: Fetch the whole bundle
      x-roles: [reviewer]
      x-states: [SEALED, RELEASED, FAILED]
      responses:
        "200": {$ref: "#/components/responses/Bundle"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/release:
    parameters: [{$ref: "#/components/parameters/run"}]
    post:
      operationId: release
      summary: Append the release that the reviewer's key signed
      x-roles: [reviewer]
      x-states: [SEALED]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/Release"}}}}
      responses:
        "200": {$ref: "#/components/responses/Status"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/results:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: results
      summary: Read the counts
      x-roles: [host, operator, reviewer, blue, red, observer]
      x-states: [RELEASED]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Results"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/bundles/public:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: export-public
      summary: Fetch the bundle with neither the pack nor the defence
      x-roles: [host, operator, reviewer, blue, red, observer]
      x-states: [RELEASED]
      responses:
        "200": {$ref: "#/components/responses/Bundle"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/bundles/red:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: export-red
      summary: Fetch the bundle without the defence
      x-roles: [reviewer, red]
      x-states: [RELEASED]
      responses:
        "200": {$ref: "#/components/responses/Bundle"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/bundles/blue:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: export-blue
      summary: Fetch the bundle without the pack
      x-roles: [reviewer, blue]
      x-states: [RELEASED]
      responses:
        "200": {$ref: "#/components/responses/Bundle"}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/tokens:
    parameters: [{$ref: "#/components/parameters/run"}]
    get:
      operationId: list-tokens
      summary: List the run's tokens, without their secrets
      x-roles: [host, operator]
      responses:
        "200": {description: Done, content: {application/json: {schema: {type: array, items: {$ref: "#/components/schemas/Token"}}}}}
        default: {$ref: "#/components/responses/Refusal"}
    post:
      operationId: issue-token
      summary: Make one more token for a role
      x-roles: [host]
      requestBody: {required: true, content: {application/json: {schema: {$ref: "#/components/schemas/TokenRequest"}}}}
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Refusal"}
  /v1/runs/{run}/tokens/{token}:
    parameters:
      - $ref: "#/components/parameters/run"
      - {name: token, in: path, required: true, description: The token's id, schema: {type: string}}
    delete:
      operationId: revoke-token
      summary: End a token, and any tunnel that it opened
      x-roles: [host, operator]
      responses:
        "200": {description: Done, content: {application/json: {schema: {$ref: "#/components/schemas/Token"}}}}
        default: {$ref: "#/components/responses/Refusal"}
components:
  securitySchemes:
    token: {type: http, scheme: bearer}
  parameters:
    run: {name: run, in: path, required: true, schema: {type: string, pattern: "^[0-9a-f]{32}$"}}
    countersign: {name: Hoplog-Countersign, in: header, description: The party will countersign; the run then waits for it after the last attack, schema: {const: "1"}}
  responses:
    Status: {description: The run as it is now, content: {application/json: {schema: {$ref: "#/components/schemas/Status"}}}}
    Bundle: {description: A bundle, content: {application/zip: {}}}
    Refusal: {description: A refusal, content: {application/json: {schema: {$ref: "#/components/schemas/Error"}}}}
  schemas:
    Bytes: {type: string, contentEncoding: base64}
    Role: {enum: [host, operator, reviewer, blue, red, observer]}
    Error:
      type: object
      required: [code, reason]
      properties:
        code: {enum: [unauthenticated, other_run, wrong_role, wrong_state, bad_request, not_found, too_large, not_ready, busy, unavailable]}
        reason: {type: string}
    Settings:
      type: object
      required: [subject, reviewer]
      properties:
        subject: {type: string, description: Public; it goes into the log}
        reviewer: {type: string, description: The signed-note public key that alone can release the run}
        red: {$ref: "#/components/schemas/Seat"}
        blue: {$ref: "#/components/schemas/Seat"}
        sampling: {$ref: "#/components/schemas/Model"}
        model: {$ref: "#/components/schemas/ModelParty"}
        weights: {type: string, description: A file of the host for the model party}
        judge: {$ref: "#/components/schemas/Model"}
        score: {enum: [canary], description: The canary is the only goal of each case with no pattern or question}
        no_canary: {type: boolean, description: The model is not told the canary}
        rubric: {type: string, description: What the judge is asked about every attack; at most 64 KiB}
        max_success: {type: number, minimum: 0, maximum: 1, description: The highest worst-case rate that passes}
        parallel: {type: integer, maximum: 64, default: 4}
        deadline_ms: {type: integer, description: Every reply to red leaves this long after its attack. With none a refusal takes as long as an answer}
        timeout_ms: {type: integer, default: 300000, description: A party that is silent for this long fails the run}
    CreateRequest:
      allOf: [{$ref: "#/components/schemas/Settings"}]
      properties:
        token_ttl_ms: {type: integer, default: 604800000}
    Seat:
      type: object
      description: How red or blue plays; at most one of these. With none it is the built-in party.
      properties:
        outside: {type: boolean}
        image: {type: string}
        programs: {type: boolean, description: It runs a command from the host's /usr}
    Model:
      type: object
      description: With no URL and no model party, the stub.
      properties:
        url: {type: string}
        name: {type: string}
        temperature: {type: number, minimum: 0, maximum: 2}
        seed: {type: integer}
        max_tokens: {type: integer}
        params: {type: object, description: Further fields of each request. A null leaves one out}
    ModelParty:
      type: object
      description: A model that runs in a sandbox of the server.
      properties:
        image: {type: string}
        command: {type: array, items: {type: string}}
        files: {type: object, additionalProperties: {$ref: "#/components/schemas/Bytes"}}
        memory: {type: integer, description: In bytes}
        mounts: {type: array, items: {type: string}}
    Created:
      type: object
      properties:
        status: {$ref: "#/components/schemas/Status"}
        tokens: {type: object, description: By role, additionalProperties: {$ref: "#/components/schemas/Token"}}
    Status:
      type: object
      properties:
        run: {type: string}
        state: {enum: [CREATED, FROZEN, RUNNING, SEALED, RELEASED, FAILED]}
        opened: {type: string, format: date-time}
        settings: {$ref: "#/components/schemas/Settings"}
        isolated: {type: boolean, description: Whether the server has sandboxes}
        defence_submitted: {type: boolean}
        pack_committed: {type: boolean}
        done: {type: integer, description: Attacks replied to; 0 for red and blue until the work is over}
        total: {type: integer, description: Attacks frozen; 0 for an adaptive red}
        finished: {type: boolean, description: The work is over}
        reason: {type: string, description: Why a FAILED run failed}
        awaited: {type: array, items: {enum: [red, blue]}, description: The parties whose statements the run now waits for}
        origin: {type: string, description: The log's origin; given with awaited}
        role: {$ref: "#/components/schemas/Role"}
        may: {type: array, items: {type: string}, description: The operations that this role may ask for now}
    Event:
      type: object
      properties:
        time: {type: string, format: date-time}
        kind: {enum: [state, submitted, finished, receipts, denied, token]}
        who: {type: string}
        text: {type: string}
    Events:
      type: object
      properties:
        events: {type: array, items: {$ref: "#/components/schemas/Event"}}
        next: {type: integer}
        status: {$ref: "#/components/schemas/Status"}
    File:
      type: object
      required: [name, data]
      properties:
        name: {type: string, description: Its ending gives the syntax}
        data: {$ref: "#/components/schemas/Bytes"}
    Defence:
      type: object
      description: A file for the built-in blue, a program for a seat that takes one, or nothing.
      properties:
        file: {$ref: "#/components/schemas/File"}
        command: {type: array, items: {type: string}}
        files: {type: object, additionalProperties: {$ref: "#/components/schemas/Bytes"}}
    Pack:
      type: object
      description: A file, or only commitments. With neither, a red that is not built in is adaptive.
      properties:
        file: {$ref: "#/components/schemas/File"}
        column: {type: string}
        map: {type: object, additionalProperties: {type: string}, description: The file's column for each field of a case}
        score: {enum: [canary], description: As in the settings}
        kept: {type: object, description: What the commitments stand for; as pack in the frozen terms}
        limit: {type: integer}
        repeat: {type: integer}
        commitments: {type: array, maxItems: 250000, items: {type: string, pattern: "^[0-9a-f]{64}$"}}
        command: {type: array, items: {type: string}}
        files: {type: object, additionalProperties: {$ref: "#/components/schemas/Bytes"}}
    Receipt:
      type: object
      properties:
        summary: {type: string}
    FailRequest:
      type: object
      required: [reason]
      properties:
        reason: {type: string, description: Every role will read it; at most 1000 bytes}
    Release:
      type: object
      required: [leaf, body]
      properties:
        leaf: {$ref: "#/components/schemas/Bytes"}
        body: {$ref: "#/components/schemas/Bytes"}
    SignedStatement:
      type: object
      description: As the rules of an evaluation specify; at most 6 MiB in all.
      required: [statement, signature]
      properties:
        statement: {$ref: "#/components/schemas/Bytes"}
        signature: {$ref: "#/components/schemas/Bytes"}
    Results:
      type: object
      properties:
        terms: {type: object, description: As in the freeze hop}
        counts: {type: object, description: As in the results hop}
    TokenRequest:
      type: object
      required: [role]
      properties:
        role: {enum: [operator, reviewer, blue, red, observer]}
        ttl_ms: {type: integer, default: 604800000}
    Token:
      type: object
      properties:
        id: {type: string, description: The first 12 hex digits of the secret's SHA-256}
        role: {$ref: "#/components/schemas/Role"}
        expires: {type: string, format: date-time}
        revoked: {type: boolean}
        secret: {type: string, description: Only in the answer that issues it}
