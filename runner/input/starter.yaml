# A starter policy: the agent may talk to its model and read a few sites.
# The strictest matching rule wins: deny, then ask, then allow.
# Try an action against it:  hoplog policy check policy.yaml --url https://example.com/
default: deny

# Who may answer an "ask". Make a key with hoplog keygen, or paste an ssh-ed25519 line.
approvers: []
approval_timeout: 10m

rules:
  - name: chat
    action: model
    decision: allow
    max_calls: 500
    rate: 60/minute

  - name: read-web
    action: http
    hosts: [example.com, "*.example.com"]
    methods: [GET, HEAD]
    decision: allow
    max_calls: 1000

  - name: write-web
    action: http
    hosts: [example.com, "*.example.com"]
    methods: [POST, PUT, PATCH, DELETE]
    when: '!(method == "POST" && path.endsWith("/git-upload-pack"))'
    decision: ask

  # git clone and git fetch only read, though they use POST.
  - name: git-fetch
    action: http
    hosts: [example.com, "*.example.com"]
    methods: [POST]
    paths: ["*/git-upload-pack"]
    decision: allow

  # Each call over MCP, each call that the model proposes, and each tool that its provider runs.
  - name: tools
    action: tool
    decision: ask

  # A program runs unless a rule stops it.
  - name: force-push
    action: exec
    when: 'program.endsWith("/git") && "push" in argv && ("--force" in argv || "-f" in argv)'
    decision: ask

# Committed to, but left out of the bundle. Secrets that hoplog recognises always are.
hidden:
  fields: [password, passphrase, client_secret, access_token, refresh_token, api_key]
