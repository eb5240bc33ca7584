# The agent may read one site, and ask its model ten times.
default: deny
rules:
  - {name: chat, action: model, decision: allow, max_calls: 10}
  - {name: read, action: http, hosts: [example.com], methods: [GET], decision: allow}
