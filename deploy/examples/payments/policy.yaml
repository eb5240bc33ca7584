# A bill-paying agent. Amounts are whole cents.
# Up to 50.00 is paid, up to 500.00 waits for an approver, and more is refused.
default: deny

approvers: []
approval_timeout: 10m

rules:
  - {name: bills, action: tool, tools: [bills], decision: allow}

  # Every payment counts towards the run's budget, and a reference is paid once.
  - name: budget
    action: tool
    tools: [pay]
    decision: allow
    total: {of: args.cents, max: 100000}
    once: args.reference

  # Without this total, a large bill could be paid in small parts that nobody approves.
  - name: small
    action: tool
    tools: [pay]
    when: "args.cents <= 5000"
    decision: allow
    total: {of: args.cents, max: 10000}

  - {name: large, action: tool, tools: [pay], when: "args.cents > 5000", decision: ask}
  - {name: huge, action: tool, tools: [pay], when: "args.cents > 50000", decision: deny}

hidden:
  fields: [account]
