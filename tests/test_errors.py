import pickle

import pytest

from evenhand.errors import AmbiguityError, Either, Flag, InputError, Message, Reading, page_parts, with_flag

CAUSE = Message(Either("Give ", page="Tick "), Flag("--wide"))


@pytest.mark.parametrize(
    ("error", "terminal", "flags"),
    [
        (InputError(CAUSE, ", not --scale."), "Give --wide, not --scale.", ["--wide"]),
        (InputError("Name it ", with_flag("--missing", "-99")), "Name it with --missing=-99", ["--missing"]),
        (
            AmbiguityError(CAUSE, [Reading("If so", [("--ignore", "a b")])]),
            'Give --wide\n  If so: --ignore "a b"',
            ["--wide", "--ignore"],
        ),
    ],
)
def test_an_error_keeps_its_parts_in_another_process(error, terminal, flags):
    copy = pickle.loads(pickle.dumps(error))
    assert str(copy) == terminal and type(str(copy)) is str
    assert [part.name for part in page_parts(copy.message) if isinstance(part, Flag)] == flags
