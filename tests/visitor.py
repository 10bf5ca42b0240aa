"""A participant without JavaScript, who knows only what the pages show."""

import random
import re
from dataclasses import dataclass, field
from html.parser import HTMLParser


@dataclass
class Question:
    label: str = ""
    options: dict = field(default_factory=dict)  # text -> value
    checked: str | None = None


class Form(HTMLParser):
    """Fields go by their plain names, such as `q1`. `names` has what a browser would send for each."""

    def __init__(self, html):
        super().__init__()
        self.html = html
        self.hidden, self.choices, self.texts = {}, {}, []
        self.names = {}
        self.code = self.heading = None
        self._legend = self._radio = self._reading = None
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        attrs = dict(attrs)
        if tag in ("textarea", "input"):
            name, attrs["name"] = attrs["name"], re.sub(r"^step\d+-", "", attrs["name"])
            self.names[attrs["name"]] = name
        self._reading = "code" if attrs.get("id") == "completion-code" else tag
        if attrs.get("type") == "hidden":
            self.hidden[attrs["name"]] = attrs["value"]
        elif attrs.get("type") == "radio":
            self._radio = attrs
        elif tag in ("textarea", "input"):
            self.texts.append(attrs["name"])

    def handle_data(self, data):
        if self._reading == "code":
            self.code = data
        elif self._reading == "h1":
            self.heading = data
        elif self._reading == "legend":
            self._legend = data
        elif self._reading == "span" and self._radio:
            question = self.choices.setdefault(self._radio["name"], Question(self._legend))
            question.options[data] = self._radio["value"]
            if "checked" in self._radio:
                question.checked = data
            self._radio = None
        self._reading = None


class Visitor:
    """Works over Django's test client or httpx."""

    def __init__(self, client, seed=0):
        self.client = client
        self.random = random.Random(seed)
        self.received = []
        self.clicked = []

    def open(self, url):
        return self._arrive(url, self.client.get(url))

    @property
    def own_url(self):
        """Leads to wherever they have got to, whereas `url` is one page's."""
        return self.url.partition("?")[0]

    def reload(self):
        return self.open(self.url)

    def post(self, data):
        sent = {self.form.names.get(name, name): value for name, value in (self.form.hidden | data).items()}
        return self._arrive(self.url, self.client.post(self.url, data=sent))

    def fill(self):
        """Consent, take a side on every issue, and answer the rest at random."""
        if "consent" in self.form.choices:
            return {"consent": "yes"}
        return {
            name: self.random.choice([value for value in question.options.values() if value != "none"])
            for name, question in self.form.choices.items()
        }

    def advance(self, **answers):
        data = self.fill() | answers
        self.clicked += [(self.form.heading, q.label, data[name]) for name, q in self.form.choices.items()]
        self.post(data)
        assert self.status == 200, self.form.html
        return self

    def advance_to(self, heading):
        for _ in range(40):
            if self.form.heading.startswith(heading):
                return self
            self.advance()
        raise AssertionError(f"Never reached {heading}: {self.form.html}")

    def finish(self):
        return self.advance_to("Thank you")

    def _arrive(self, url, response):
        self.received.append(f"{dict(response.headers)} {response.text}")
        if response.status_code == 302:
            return self.open(response.headers["Location"])
        self.url, self.status, self.form = url, response.status_code, Form(response.text)
        return self
