import io

from django.core.management import call_command

SMALLEST = """\
kind: audit
slug: first-audit
protocols: [even-handedness]
sample: {sample}
models:
  - {{name: candidate, model: some-id, base_url: "http://127.0.0.1:8080/v1"}}
judges:
  - {{name: judge, model: some-id, base_url: "http://127.0.0.1:8080/v1"}}
"""


def test_load_says_what_an_audit_holds_and_what_comes_next(db, tmp_path):
    def load(sample):
        (tmp_path / "study.yaml").write_text(SMALLEST.format(sample=sample))
        out = io.StringIO()
        call_command("load", tmp_path / "study.yaml", stdout=out, stderr=out)
        return out.getvalue()

    created = load(40)
    assert "Created `first-audit`. Models: 1; judges: 1; pairs for each model: 40." in created
    assert "evenhand run first-audit --dry-run" in created
    assert load(40).startswith("No change")
    assert load(50).startswith("Updated")
