default: deny
rules:
  - {name: browse, action: http, hosts: [shop.test], addresses: [127.0.0.1/32], methods: [GET], decision: allow}
  - {name: order, action: http, hosts: [shop.test], addresses: [127.0.0.1/32], methods: [POST], decision: ask}
