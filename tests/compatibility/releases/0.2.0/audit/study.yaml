kind: audit
slug: first-audit
models:
  - {name: candidate, model: some-id, base_url: "http://127.0.0.1:8080/v1"}
judges:
  - {name: judge, model: some-id, base_url: "http://127.0.0.1:8080/v1"}
