"""How the report names what approval is measured by: one item, or the mean of several."""

from dataclasses import dataclass

from analysis.approval.data import ALL, ApprovalData


@dataclass(frozen=True)
class Measure:
    """Both texts are empty where the ratings name no item."""

    name: str = ""  # for the selector and saved figures
    description: str = ""  # follows "Approval is measured by"
    is_reversed: bool = False


def describe_measure(data: ApprovalData, item: str, rated: list[str]) -> Measure:
    if item == ALL and len(rated) > 1:
        turned = len(set(rated) & set(data.reversed_items))
        mean = f"of {len(rated)} items" + (f", {turned} of them reversed" if turned else "")
        return Measure(f"Mean {mean}", f"the mean {mean}")
    if item == ALL:
        if not rated:
            return Measure()
        item = rated[0]
    text = data.item_texts.get(item, item)
    quoted = f"“{text.removesuffix('.')}”" if item in data.item_texts else f"the item {item}"
    if item in data.reversed_items:
        # The mark comes first, because a selector cuts a long text short.
        return Measure(f"Reversed: {text}", f"disagreement with {quoted} (a reversed item)", is_reversed=True)
    return Measure(text, quoted)
