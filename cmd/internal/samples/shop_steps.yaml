steps:
  - open: $SITE/
    expect: 200 Paper & Co
  - fill: "#item"
    with: Dotted notebook
  - fill: "#quantity"
    with: 3
  - screenshot: form.png
  - submit: "#order"
  - screenshot: result.png
