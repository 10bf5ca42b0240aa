"""Fill in a design page as a browser would."""

from html.parser import HTMLParser


class _Form(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.values, self.inside, self.open = {}, False, None
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        given = dict(attributes)
        if tag == "form":
            self.inside = given.get("id") == "design"
        elif not self.inside:
            return
        elif tag == "input" and given["type"] != "checkbox":
            self.values[given["name"]] = given.get("value", "").replace("\n", "")
        elif tag == "input" and "checked" in given:
            self.values.setdefault(given["name"], []).append(given.get("value", "on"))
        elif tag in ("textarea", "select"):
            self.open = (tag, given["name"])
        elif tag == "option" and ("selected" in given or self.open[1] not in self.values):
            self.values[self.open[1]] = given["value"]

    def handle_data(self, text):
        if self.open and self.open[0] == "textarea":
            self.values[self.open[1]] = text.removeprefix("\n").replace("\n", "\r\n")

    def handle_endtag(self, tag):
        if tag in ("textarea", "select"):
            self.open = None


def form_values(response):
    assert response.status_code == 200
    return _Form(response.content.decode()).values


def submit(client, url, **changes):
    return client.post(url, form_values(client.get(url)) | changes)


def field_holding(values, text):
    (name,) = [name for name, value in values.items() if value == text]
    return name


def errors(response):
    assert response.status_code == 200
    return {name: " ".join(messages) for name, messages in response.context["form"].errors.items()}
