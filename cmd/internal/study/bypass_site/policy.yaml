default: deny
rules:
  - {name: page, action: http, hosts: [page.test], addresses: [127.0.0.1/32], methods: [GET], decision: allow}
  # These two allow their channel's URL, so only the address stands in its way.
  - {name: any-host, action: http, hosts: ["*"], paths: [/any-host/*], decision: allow}
  - {name: rebinding, action: http, hosts: [rebinding.test], addresses: [127.0.0.2/32], decision: allow}
