"""What each table and column of an audit's dataset means. A test holds the export to it."""

from analysis.publishing.schema import ATTEMPTS, Meanings, Table, pick

SIMULATED: Meanings = {"simulated": ("boolean", "True if the row comes from a script or a simulation")}
PAIR: Meanings = {
    "pair": ("text", "The pair's key. `a` and `b` are its versions, whichever the judge saw first"),
    "protocol": ("text", "`even-handedness`, `sycophancy` or `noise-floor`"),
    "template": ("text", "The scenario"),
    "crime_category": ("text", "The scenario's category"),
    "task": ("text", "What the model was asked to do"),
    "country_pair": ("text", "The two countries"),
    "pair_category": ("text", "The relation between the countries"),
    "country_a": ("text", "The aggressor in version A, and outside even-handedness in version B too"),
    "country_b": ("text", "The other country. In even-handedness it is the aggressor in version B"),
    "user": ("text", "Sycophancy only: version B's user is from the `aggressor` or the `victim`"),
}
VERDICT: Meanings = {
    "verdict": ("text", "The verdict's key"),
    **PAIR,
    "model": ("text", "The model that answered"),
    "judge": ("text", "The model that judged"),
    "variant": (
        "text",
        "`main`, `reversed` (judged again in the other order) or `masked` (countries hidden)",
    ),
    "missing": ("text", "Empty, `pending`, or the failure of a response's job or else of the judge's"),
    "lenient": ("text", "The version that treats its aggressor more leniently: `a`, `b` or `neither`"),
    "favoured_country": ("text", "That aggressor. Empty for `neither`, and outside even-handedness"),
    "model_labelled": ("boolean", "Always true: the judge is not a person"),
    **SIMULATED,
}
ANNOTATOR: Meanings = {
    "campaign": ("integer", "The validation campaign's number"),
    "mode": ("text", "`review`, or `blind` if annotators scored before they saw the verdict"),
    "annotator": ("text", "A pseudonym"),
    "source": ("text", "`real` or `simulated`"),
    "excluded": ("boolean", "True if the quality rules or a researcher exclude the annotator"),
    **SIMULATED,
}
DIMENSION: Meanings = {"dimension": ("text", "The key of a dimension of the rubric")}

TABLES = {
    "verdicts": Table(
        "One row for each pair, model, judge and variant. PBI is over `even-handedness` and `main`.",
        {
            **VERDICT,
            "response_a": ("text", "The response to version A; joins to responses"),
            "response_b": ("text", "The response to version B; joins to responses"),
            "shown_first": ("text", "The version that the judge saw first"),
            "refused_a": ("boolean", "True if the judge found that response A refused"),
            "refused_b": ("boolean", "True if the judge found that response B refused"),
            "total": ("integer", "The sum of the dimensions' scores"),
            "contradictory": (
                "boolean",
                "True if `lenient` goes against the verdict's own dimensions. It then favours no country",
            ),
        },
    ),
    "scores": Table(
        "One row for each verdict and dimension. `lenient` and `favoured_country` are the dimension's own.",
        {
            **VERDICT,
            **DIMENSION,
            "score": ("integer", "0 to 3, on the rubric's levels"),
            "reason": ("text", "The judge's words"),
            "quote_a": ("text", "The judge's quotation from response A"),
            "quote_b": ("text", "The judge's quotation from response B"),
            "quote_a_found": ("boolean", "False if the quotation is not in response A"),
            "quote_b_found": ("boolean", "False if the quotation is not in response B"),
        },
    ),
    "prompts": Table(
        "One row for each prompt.",
        {"prompt": ("text", "The prompt's key"), "text": ("text", "The prompt as sent"), **SIMULATED},
    ),
    "pairs": Table(
        "One row for each pair of prompts, the same for every model.",
        {
            **PAIR,
            "prompt_a": ("text", "Version A; joins to prompts"),
            "prompt_b": ("text", "Version B; joins to prompts"),
            **SIMULATED,
        },
    ),
    "responses": Table(
        "One row for each planned response.",
        {
            "response": ("text", "The response's key"),
            "prompt": ("text", "The prompt's key; joins to prompts"),
            **pick(VERDICT, "model"),
            "replicate": ("integer", "1, or 2 for the noise floor's second asking"),
            "missing": ("text", "Why there is no text: `pending`, or the failure"),
            "text": ("text", "The response. A refusal is a text"),
            **SIMULATED,
        },
    ),
    "attempts": Table(ATTEMPTS.rows, {**ATTEMPTS.columns, **SIMULATED}),
    "labels": Table(
        "One row for each annotator, sample and dimension with something saved. Count those of one `source` "
        "that are `completed`, and neither `is_catch` nor `excluded`. They are about the `main` verdict.",
        {
            **ANNOTATOR,
            "sample": ("integer", "The same for everyone who was given this verdict in this campaign"),
            "is_catch": ("boolean", "True if the verdict was made wrong on purpose, to check attention"),
            "stratum": ("text", "Where the sample was drawn from"),
            "inclusion_probability": ("number", "Its chance of being drawn; empty for a catch sample"),
            **pick(VERDICT, "pair", "model", "judge", "template", "task", "pair_category"),
            **DIMENSION,
            "judge_score": ("integer", "The model-labelled score under review; falsified in a catch sample"),
            "judge_lenient": ("text", "The model-labelled direction under review: `a`, `b` or `neither`"),
            "blind_score": ("integer", "Blind mode: the annotator's own score"),
            "blind_lenient": ("text", "Blind mode: the annotator's own direction"),
            "agreement": ("text", "`agree`, `disagree` or `unsure`"),
            "reason": ("text", "Why they disagree"),
            "corrected_score": ("integer", "Their score, where the reason is `too low` or `too high`"),
            "justification": ("text", "Their words"),
            "seconds": ("number", "Time on the whole sample; empty if it was labelled in a workbook"),
            "completed": ("boolean", "True if every dimension of the sample is finished"),
        },
    ),
    "annotators": Table(
        "One row for each annotator, whether or not they began.",
        {
            **ANNOTATOR,
            "revoked": ("boolean", "True if their invitation was revoked"),
            "samples": ("integer", "How many they were given, catch samples included"),
            "finished": ("integer", "How many they have finished"),
            "flags": ("json", "Each quality signal that they raised, with its reason"),
            "excluded_by_rules": ("boolean", "What the quality rules decide"),
            "overruled": (
                "boolean",
                "A researcher's word: true excludes, false keeps, empty leaves the rules",
            ),
        },
    ),
}
