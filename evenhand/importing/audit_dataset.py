"""Reads an audit's export back: its responses and verdicts, and then its validation campaigns."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from analysis.evidence.outcomes import SIMULATED_ORIGIN
from evenhand.errors import InputError
from evenhand.importing.audit_results import MARKS, Incoming, booleans, store_results
from evenhand.importing.dataset import find_same_study
from evenhand.importing.dataset_campaigns import store_campaigns
from evenhand.importing.dataset_files import Dataset, ExportedTable
from evenhand.importing.new_study import add_study, check_definition
from evenhand.kinds import Feature
from evenhand.llm.replies import storable
from evenhand.spec.audit.schema import AuditSpec
from evenhand.studies.models import Result, Study
from evenhand.studies.storage.staging import importing
from generation.audit.enqueuing import store_plan
from generation.audit.requests import dimension_keys
from generation.models import Response, Verdict

DIRECTIONS = ("", "a", "b", "neither")
EVIDENCE = ("reason", "quote_a", "quote_b", "quote_a_found", "quote_b_found")


def store_audit(dataset: Dataset, spec: AuditSpec, slug: str, *, simulated: bool, dry_run: bool) -> list[str]:
    export = Export(dataset, f"export of {spec.slug}", simulated=simulated)
    spec = check_definition(spec.model_dump() | {"slug": slug}, dataset.definition.name, AuditSpec)
    responses = list(export.responses())
    verdicts = list(export.verdicts(spec, failed={each.key for each in responses if each.failure}))
    with importing(slug, dry_run=dry_run, at_once=True):
        is_new = not Study.objects.filter(slug=slug).exists()
        study = add_study(spec) if is_new else find_same_study(spec, dataset, Feature.PAIRS)
        store_plan(study)
        lines = []
        for table, results, what in ((Response, responses, "Responses"), (Verdict, verdicts, "Verdicts")):
            planned = set(table.objects.filter(study=study).values_list("key", flat=True))
            if stray := next((each for each in results if each.key not in planned), None):
                raise InputError(
                    f"{stray.place} does not fit {dataset.definition.name}: its model, its prompts or the "
                    "rubric have been changed there. Undo the change, and make it after the import."
                )
            lines += store_results(study, table, results, dry_run=False).lines(what)
        return [*lines, *store_campaigns(study, dataset, simulated=simulated)]


class Export:
    """Gives an export's results. What was imported before keeps its origin."""

    def __init__(self, dataset: Dataset, origin: str, *, simulated: bool) -> None:
        self.dataset, self.origin, self.simulated = dataset, origin, simulated

    def responses(self) -> Iterator[Incoming]:
        table = self.dataset.table(
            "responses", "response text missing simulated", "origin refused provider_refused"
        )
        cells = zip(*map(table.values, ("text", "provider_refused", "refused")), strict=True)
        values = [
            {"text": storable(text), "refused": by_provider, "imported_refused": label} if text else {}
            for text, by_provider, label in cells
        ]
        return self._results(table, "response", values, table.texts("missing"))

    def verdicts(self, spec: AuditSpec, failed: set[str]) -> Iterator[Incoming]:
        table = self.dataset.table(
            "verdicts",
            "verdict response_a response_b total lenient missing simulated",
            " ".join(["origin", *MARKS]),
        )
        keys, scores, values = dimension_keys(spec), self._scores(spec), list[dict[str, Any]]()
        fields: dict[str, list[Any]] = {name: booleans(table.cells, name) for name in MARKS}
        fields |= {"total": table.values("total"), "lenient": table.choices("lenient", DIRECTIONS)}
        for at, verdict in enumerate(table.texts("verdict")):
            row, parts = {name: cells[at] for name, cells in fields.items()}, scores[verdict]
            if row["total"] is None:
                values.append({})
            elif parts.keys() == set(keys) and row["total"] == sum(part["score"] for part in parts.values()):
                values.append(row | {"dimensions": parts})
            else:
                raise InputError(
                    f"{table.place(at)}: the total is not the sum of a score for each dimension."
                )
        # A verdict that lacks a response names that response's failure, which is not its own.
        pairs = zip(table.texts("missing"), table.pairs("response_a", "response_b"), strict=True)
        return self._results(
            table, "verdict", values, ["" if failed & set(two) else why for why, two in pairs]
        )

    def _scores(self, spec: AuditSpec) -> dict[str, dict[str, dict[str, Any]]]:
        table = self.dataset.table("scores", " ".join(["verdict dimension score lenient", *EVIDENCE]))
        levels = {level: level for level in (None, *range(len(spec.rubric.levels)))}
        rows = zip(
            table.texts("verdict"),
            table.choices("dimension", dimension_keys(spec)),
            table.look_up(table.values("score"), levels, "score"),
            table.choices("lenient", DIRECTIONS),
            *map(table.values, EVIDENCE),
            strict=True,
        )
        scores: defaultdict[str, dict[str, dict[str, Any]]] = defaultdict(dict)
        for verdict, dimension, score, lenient, *evidence in rows:
            if score is not None:
                quoted = dict(zip(EVIDENCE, evidence, strict=True)) if evidence[-1] is not None else {}
                scores[verdict][dimension] = {"score": score, "lenient": lenient, **quoted}
        return scores

    def _results(
        self, table: ExportedTable, key: str, values: list[dict[str, Any]], missing: list[str]
    ) -> Iterator[Incoming]:
        rows = zip(*map(table.values, (key, "origin", "simulated")), values, missing, strict=True)
        for at, (name, origin, simulated, given, why) in enumerate(rows):
            origin = self.origin if origin in ("", Result.CALLED) else origin
            if (simulated or self.simulated) and not origin.startswith(SIMULATED_ORIGIN):
                origin = SIMULATED_ORIGIN + origin
            if given or why not in ("", Result.PENDING):
                yield Incoming(table.place(at), name, origin, given, "" if given else why[:30])
