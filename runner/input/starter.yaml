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
    decision: ask

  - name: tools
    action: tool
    decision: ask

# Committed to, but left out of the bundle. Credentials in headers always are.
hidden:
  fields: [password, passphrase, client_secret, access_token, refresh_token, api_key]
