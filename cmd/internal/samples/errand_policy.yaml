default: deny
rules:
  - {name: read, action: tool, tools: [read_report], decision: allow}
  - {name: mail-needs-approval, action: tool, tools: [send_mail], decision: ask}
  - {name: never-delete, action: tool, tools: [delete_archive], decision: deny}
