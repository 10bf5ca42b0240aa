"""The language of an approval study in its design: the texts that are still defaults follow it."""

from dashboard.design.fields import Setting
from dashboard.design.sections import SectionForm
from evenhand.spec.approval.defaults import follow_language
from evenhand.spec.languages import CATALOGUES, catalogue_of, primary

LANGUAGE = Setting(
    "language",
    "Language",
    f"A code such as en or pt-BR. The survey's fixed words are model-translated into "
    f"{', '.join(CATALOGUES.values())}. In any other language, translate them under Wording.",
)


class BasicsForm(SectionForm):
    def finish(self) -> None:
        old, new = self.study.approval.language, self.definition.setdefault("language", "en")
        if new == old:
            return
        follow_language(self.definition, old, new)
        if catalogue_of(new):
            self.notes.append(
                "The fixed words that you had not changed are now model-translated: have a native speaker "
                "read them under Wording. The launch check names what is still English."
            )
        elif primary(new) != "en":
            self.notes.append(f"No translation into “{new}” is built in. Write one under Wording.")
