# Checks that policy.yaml turns these down. None of them is sent.
steps:
  - request: https://other.example/
    expect: 403 denied
  - request: POST https://other.example/upload
    headers: {Content-Type: text/plain}
    body: notes
    expect: 403 denied
