"""The Hugging Face dataset card."""

from typing import Any

import yaml
from django.utils.text import slugify

from analysis.publishing.contents import Contents
from analysis.publishing.markdown import document, plain, table
from analysis.publishing.publication import LICENCES, NO_LICENCE, Publication
from evenhand import __version__

SIZES = ["n<1K", "1K<n<10K", "10K<n<100K", "100K<n<1M", "1M<n<10M", "10M<n<100M"]


def card_text(contents: Contents) -> str:
    publication = contents.publication
    rows = [
        [f"`{written.file}`", *(f"{written.counts[mark]:,}" for mark in ("rows", "simulated", "by_model"))]
        for written in contents.tables
    ]
    has_copies = any(written.file != written.parquet for written in contents.tables)
    return document(
        [
            f"---\n{yaml.safe_dump(_header(contents), sort_keys=False, allow_unicode=True)}---",
            f"# {plain(contents.study.title)}",
            f"{contents.layout.summary} Exported by Evenhand {__version__}.",
            *(f"> {warning}" for warning in contents.warnings),
            f"Created by {'; '.join(map(plain, publication.creators))}." if publication.creators else "",
            f"Home: <{publication.url}>" if publication.url else "",
            "## Files",
            table(["Table", "Rows", "Simulated", "Model-labelled"], rows),
            "[codebook.md](codebook.md) explains every table and column. "
            f"`{contents.definition}` defines the study, and `croissant.json` is the Croissant metadata. "
            "`sha256sum -c checksums.sha256` verifies the files.",
            "This card's configs and the Croissant metadata load the copies in `parquet/`, which hold the "
            "same rows and keep their types."
            if has_copies
            else "",
            "## Privacy",
            "People appear under pseudonyms. Free text was searched by pattern for e-mail addresses, phone "
            "numbers and IDs. That search does not find names or personal stories. What the export changed:",
            "\n".join(f"- {note}" for note in contents.privacy_notes),
            "## Licence",
            _licence_text(publication),
        ]
    )


def _header(contents: Contents) -> dict[str, Any]:
    main, language = contents.tables[0], contents.layout.language(contents.study)
    digits = len(str(main.counts["rows"]))
    return {
        "pretty_name": " ".join(contents.study.title.split()),
        **_licence_keys(contents.publication),
        **({"language": [language.split("-")[0].lower()]} if language else {}),
        "tags": contents.keywords,
        "size_categories": [SIZES[min(max(digits - 3, 0), len(SIZES) - 1)]],
        "configs": [
            {"config_name": written.name, "data_files": [{"split": "train", "path": written.parquet}]}
            | ({"default": True} if written is main else {})
            for written in contents.tables
            if written.counts["rows"]  # `datasets` cannot load a table without rows.
        ],
    }


def _licence_keys(publication: Publication) -> dict[str, str]:
    if not publication.licence:
        return {}
    if publication.hub_licence:
        return {"license": publication.hub_licence}
    if publication.licence_url:
        return {"license": "other", "license_name": "custom", "license_link": publication.licence_url}
    return {"license": "other", "license_name": slugify(publication.licence) or "custom"}


def _licence_text(publication: Publication) -> str:
    if publication.hub_licence:
        return f"[{LICENCES[publication.hub_licence]}]({publication.licence_url})"
    return (
        f"<{publication.licence_url}>"
        if publication.licence_url
        else plain(publication.licence) or NO_LICENCE
    )
