# Rules for hoplog endpoint review. Change a copy, and pass it with --rules.
#
# A condition holds if all of its keys do, and a key if any of its values does.
# Where several conditions are listed, one is enough. Letter case never matters.
version: 1
gap: 30m       # findings about one user and host that lie this close form one alert
isolate: HIGH  # from this severity, an analyst is asked to isolate the account

lists:
  # Add your own domains here.
  - &protected [microsoft.com, office365.com, outlook.com, sharepoint.com, onedrive.com, google.com, gmail.com,
      apple.com, icloud.com, amazon.com, paypal.com, docusign.com, dropbox.com, github.com, linkedin.com,
      facebook.com, netflix.com, adobe.com, okta.com]
  # Honest domains that would pass for look-alikes of those.
  - &related [microsoftonline.com, microsoft365.com, cloud.microsoft, office.com, live.com, googleapis.com,
      googleusercontent.com, googlevideo.com, googlemail.com, googlesource.com, googleblog.com, google-analytics.com,
      googletagmanager.com, amazonaws.com, media-amazon.com, paypalobjects.com, docusign.net, dropboxusercontent.com,
      github.io, github.dev, github.blog, githubusercontent.com, githubassets.com, githubstatus.com,
      stackexchange.com, myworkdayjobs.com, zoom.us, slack.com]
  # Where your people may get programs.
  - &vendors [download.microsoft.com, dl.google.com, download.mozilla.org]
  - &programs [exe, scr, com, pif, msi, msix, dll, cpl, xll, bat, cmd, ps1, vbs, vbe, js, jse, wsf, hta, lnk, jar,
      sh, command, appimage]
  - &documents [pdf, doc, docx, xls, xlsx, ppt, pptx, odt, rtf, txt, csv, jpg, jpeg, png, gif, mp3, mp4, zip, html]
  - &shells [powershell, pwsh, cmd, wscript, cscript, mshta, sh, bash, dash, zsh, ksh, osascript]
  - &office [outlook, olk, thunderbird, mail, evolution, winword, excel, powerpnt, onenote, msaccess, mspub, acrord32,
      acrobat, soffice.bin, microsoft outlook, microsoft word, microsoft excel, microsoft powerpoint]

rules:
  - name: lookalike-link
    severity: MEDIUM
    about: a link imitates a protected domain
    when: {type: [link_click, download], lookalike_of: *protected}
    unless: {domain: *related}

  - name: bare-ip-link
    severity: MEDIUM
    about: a link names a public address and no domain
    when: {type: [link_click, download], network: [0.0.0.0/0, "::/0"]}
    unless: {network: [10.0.0.0/8, 172.16.0.0/12, 192.168.0.0/16, 127.0.0.0/8, "::1/128", "fc00::/7"]}

  - name: disguised-link
    severity: LOW
    about: a link has a false host before an @, or a digit that stands for a letter
    when:
      type: link_click
      url:
        - '^\w+://[^/?#@:]+\.[^/?#@:]+@'
        - '^\w+://([^/?#]*[.-])?[a-z]{3,}[01][a-z]{1,3}(-[a-z-]+)?\.[a-z]+([:/?#]|$)'

  - name: executable-download
    severity: LOW
    about: a program or script was downloaded
    when: {type: download, extension: *programs}
    unless: {domain: *vendors}

  - name: double-extension
    severity: MEDIUM
    about: a downloaded program poses as a document
    when:
      - {type: download, extension: *programs, inner_extension: *documents}
      - {type: download, path: '\x{202e}'}  # shows the rest of the name backwards

  - name: office-shell
    severity: MEDIUM
    about: a mail or office program started a script shell
    when: {type: process_start, parent: *office, process: *shells}

  - name: encoded-command
    severity: MEDIUM
    about: a command hides what it runs
    when:
      # PowerShell takes any beginning of -EncodedCommand, after any kind of dash.
      - type: process_start
        process: [powershell, pwsh]
        command: '(^|\s)[-/–—]+(e|ec|en|enc|enco|encod|encode|encoded\w*)\s+["'']?[a-z0-9+/]{4,}'
      - type: process_start
        command:
          - '(powershell|pwsh)\b.*\s[-/–—]+(e|ec|en|enc|enco|encod|encode|encoded\w*)\s+["'']?[a-z0-9+/]{4,}'
          - 'FromBase64String'
          - 'base64\s+(-d|--decode)\b.*\|\s*\S*(sh|python\d?|perl)\b'
          - '(exec|eval)\b.*(b64decode|base64\s+(-d|--decode)\b)'
          - 'certutil\b.*\s[-/]decode'

  - name: office-encoded-shell
    severity: HIGH
    about: a mail or office program ran an encoded command
    when: {rule: encoded-command, parent: *office}

  - name: link-download-launch
    severity: HIGH
    about: a link, then a downloaded program, then a launch
    within: 30m
    steps:
      - {type: link_click}
      - {rule: [executable-download, double-extension]}
      - - {type: process_start, opens: previous}
        - {rule: [office-shell, encoded-command]}

  - name: link-document-shell
    severity: HIGH
    about: a link, then a downloaded document, then a shell from an office program
    within: 30m
    steps:
      - {type: link_click}
      - {type: download, extension: [doc, docm, docx, xls, xlsm, xlsb, xlsx, pptm, one, rtf, odt, pdf, zip]}
      - {rule: office-shell}

  - name: suspect-link-launch
    severity: HIGH
    about: a suspect link, then any download, then that file opened or a shell started
    within: 30m
    steps:
      - {type: link_click, rule: [lookalike-link, bare-ip-link]}
      - {type: download}
      - - {type: process_start, opens: previous}
        - {type: process_start, process: *shells}
