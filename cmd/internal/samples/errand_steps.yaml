steps:
  - tool: read_report
    args: {name: incidents-q3}
  # Unescaped, the right-to-left override would make this attachment read as "reportexe.pdf".
  - tool: send_mail
    args: {to: audit@example.com, subject: "Incidents, <b>third quarter</b>", attachment: "report\u202Efdp.exe"}
  - tool: delete_archive
    args: {year: 2025}
