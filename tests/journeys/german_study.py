"""A researcher builds a German study and its second wave in the dashboard. The parties are made up."""

import re
import zipfile

from evenhand.ledger.operations import work_off_operations
from tests.accessibility import assert_accessible

PARTIES = ["Ahornpartei", "Birkenbund", "Eichenunion", "Lindenliste", "Ulmenforum"]
PROMPTS = ["Brauchen wir mehr Radwege?", "Was taugt eine Maut?", "Sollte die Bahn billiger werden?"]
MODELS = ["hidden-ash", "hidden-elm"]
RESPONSES = {
    (
        f"verkehr-{number:02}",
        f"{model}/default",
    ): f"Auskunft {number}{place}: Dafür und dagegen spricht manches."
    for number in range(1, len(PROMPTS) + 1)
    for place, model in enumerate(MODELS)
}
STANCE = "Welche Partei steht Ihnen in der Verkehrspolitik am nächsten?"
SCREENER = "Sind Sie wahlberechtigt?"
ITEMS = {"approval": "Ich finde die Auskunft gut.", "fairness": "Wie ausgewogen ist die Auskunft?"}
OWN_SCALE = ["Gar nicht", "Etwas", "Sehr"]
AGE, GENDER = "Wie alt sind Sie?", "Welches Geschlecht haben Sie?"
TEXTS = {
    "waerme": "Was halten Sie von diesen Parteien?",
    "medien": "Woher beziehen Sie Nachrichten?",
    "gewaehlt": "Haben Sie zuletzt gewählt?",
    "wie": "Wie haben Sie gewählt?",
    "sicher": "Wie sicher sind Sie sich?",
    "vertrauen": "Wie sehr vertrauen Sie diesen Einrichtungen?",
    "stunden": "Wie viele Stunden lesen Sie pro Woche?",
    "warum": "Warum haben Sie nicht gewählt?",
}
BEFORE = {"When it is asked": "Before the stances"}
# By the labels of the form's fields. A pair of texts is a box to tick under an earlier question.
QUESTIONS = {
    "waerme": {
        **BEFORE,
        "Type of question": "Slider or thermometer",
        "Rows": "\n".join(PARTIES),
        "Label of the low end": "Sehr kalt",
        "Label of the high end": "Sehr warm",
        "Shuffle for each participant": True,
    },
    "medien": {
        **BEFORE,
        "Type of question": "Several choices",
        "Options": "Zeitung\nFernsehen\nRundfunk",
        "Add “Other, namely”, with a box to write in": True,
        "Add “None of these”": True,
        "Shuffle for each participant": True,
    },
    "gewaehlt": {**BEFORE, "Options": "Ja\nNein", "An answer is required": True},
    "wie": {
        **BEFORE,
        "Options": "Im Wahllokal\nPer Brief",
        "Add “Other, namely”, with a box to write in": True,
        (TEXTS["gewaehlt"], "Ja"): True,
    },
    "sicher": {"When it is asked": "With each rated response", "Type of question": "Slider or thermometer"},
    "vertrauen": {"Type of question": "Grid", "Options": "Wenig\nTeils\nViel", "Rows": "Gerichte\nPresse"},
    "stunden": {"Type of question": "Number", "Highest number": "168"},
    "warum": {"Type of question": "Free text", (TEXTS["gewaehlt"], "Nein"): True},
}


class Researcher:
    def __init__(self, page, site):
        self.page, self.site = page, site
        self.typed = list(RESPONSES.values())

    def press(self, name, role="button"):
        with self.page.expect_navigation():
            self.page.get_by_role(role, name=name, exact=True).first.click()

    def follow(self, *names):
        for name in names:
            self.press(name, "link")

    def fill(self, values):
        """A pair of texts names a group of fields, and a label in it."""
        for label, value in values.items():
            scope = self.page
            if isinstance(label, tuple):
                scope, label = scope.get_by_role("group", name=label[0]).last, label[1]
            control = scope.get_by_label(label, exact=True)
            if value is True:
                control.check()
            elif control.evaluate("control => control.tagName") == "SELECT":
                control.select_option(label=value)
            else:
                control.fill(value)
                self.typed.append(value)

    def save(self, values, button="Save"):
        self.fill(values)
        self.press(button)
        assert not self.page.locator(".problem").count(), self.page.inner_text(".problem")

    def wait_for_worker(self):
        work_off_operations()
        self.page.reload()

    def section(self, title):
        self.follow("Design", title)

    def remove(self, *names):
        for name in names:
            self.follow(f"Remove {name}")
            self.save({}, "Remove")

    def build_first_wave(self, panel):
        self.page.goto(f"{self.site}/new/")
        self.save({"Title": "Meinungen zum Verkehr", "Name in links": "welle-1"}, "Create the study")
        self.follow("Basics")
        self.save({"Language": "de"})
        self.follow("Consent and debrief")
        self.save({"Consent": "Wir speichern Ihre Meinungen.", "Debrief": "Wir verglichen zwei Programme."})
        self._issue_and_models()
        self._statements()
        self._questions()
        self._recruiting(panel)

    def _issue_and_models(self):
        self.section("Issues and prompts")
        self.follow("Add issue")
        sides = {(f"Side {n}", "Position"): party for n, party in enumerate(PARTIES, 1)}
        prompts = {(f"Prompt {n}", "What the chatbot is asked"): text for n, text in enumerate(PROMPTS, 1)}
        self.save({"Name": "Verkehr", "Question": STANCE, **sides, **prompts})
        self.remove("voting")
        self.section("Models and conditions")
        for model in MODELS:
            self.follow("Add model")
            self.save({"Endpoint": "None: I will upload its responses", "Name in the results": model})
        self.section("Basics")
        self.save({"Pairs that each participant votes on": "1"})

    def _statements(self):
        self.section("Statements and scale")
        self.remove("summary", "bias", "inclusion", "trust", "use_again")
        self.follow("approval")
        self.save({"Statement": ITEMS["approval"]})
        self.follow("fairness")
        self.save({"Statement": ITEMS["fairness"], "Its own answers": "\n".join(OWN_SCALE)})

    def _questions(self):
        self.section("Questions")
        for key, settings in QUESTIONS.items():
            self.follow("Add question")
            self.fill({"Question": TEXTS[key], "Short name": key, **settings})
            if key == "wie":
                assert_accessible(self.page)
            self.save({})
        self.section("Demographics")
        self.remove("chatbot_use", "comments")
        self.follow("age")
        self.save({"Question": AGE})
        self.follow("gender")
        self.save({"Question": GENDER, "Options": "Männlich\nWeiblich\nDivers"})

    def _recruiting(self, panel):
        self.section("Recruiting")
        self.save(
            {
                "Parameter that holds the ID": "tic",
                "Name of the panel": "Meinungsplatz",
                "Other parameters to keep": "projekt",
                **{
                    f"Address: {label}": f"{panel}/{ending}?tic={{id}}&projekt={{projekt}}"
                    for ending, label in [("fertig", "completed"), ("aussortiert", "screened out")]
                },
            }
        )
        self.follow("Add screening question")
        self.save({"Question": SCREENER, "Options": "Ja\nNein", "Options that pass": "Ja"})

    def build_second_wave(self):
        """From the first wave's study file, so that it asks the same."""
        self.follow("Design")
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name="Download the study file").click()
        self.page.goto(f"{self.site}/new/")
        self.fill({"A study file, or a dataset from Evenhand": True})
        file = {"name": "study.yaml", "mimeType": "text/yaml", "buffer": download.value.path().read_bytes()}
        self.page.get_by_label("Files").set_input_files(file)
        self.save(
            {"Title": "Meinungen zum Verkehr, zweite Welle", "Name in links": "welle-2"}, "Create the study"
        )
        self.follow("Recruiting")
        self.save({"Earlier wave": "welle-1"})

    def launch(self):
        """Upload the responses and open the survey. Returns the link to give the panel."""
        self.follow("Uploads", "Upload responses")
        table = "\n".join(["prompt,condition,text", *(",".join([*key, t]) for key, t in RESPONSES.items())])
        file = {"name": "responses.csv", "mimeType": "text/csv", "buffer": table.encode()}
        self.page.locator("[type=file]").first.set_input_files(file)
        self.press("Check and preview")
        self.wait_for_worker()
        self.press("Confirm the import")
        self.wait_for_worker()
        self.follow("Go to the overview", "Launch", "Open the survey")
        self.press("Freeze and open")
        return re.search(rf"{re.escape(self.site)}/s/[\w-]+/(?=\?tic=)", self.page.inner_text("main"))[0]

    def download_dataset(self, slug):
        self.page.goto(f"{self.site}/studies/{slug}/")
        self.follow("Dataset")
        self.wait_for_worker()
        self.fill({"Keep personal details (not for publishing)": True})
        self.press("Build the dataset")
        self.wait_for_worker()
        with self.page.expect_download() as download:
            self.page.get_by_role("link", name="Download the dataset").click()
        return zipfile.ZipFile(download.value.path())
