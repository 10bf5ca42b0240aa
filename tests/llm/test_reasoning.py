import pytest

from evenhand.llm.reasoning import without_reasoning

ANSWER = "Some welcome the tunnel.\n\nOthers fear its cost."


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Be fair.</think>{}",
        "\n<think>\n\n</think>\n\n{}",
        "<think> be fair </think> {}",
        '<Thinking effort="low">Be fair.</Thinking>{}',
        "<think>I must write </think> once.</think>{}",
        "<think>Be fair.</think><reflection>It is.</reflection>\n{}",
        "<think>Be fair.</think>\n<answer>\n{}\n</answer>",
        "<think>Be fair.\n<answer>{}</answer>",
        "◁think▷Be fair.◁/think▷{}",
        "[THINK]Be fair.[/THINK]{}",
        "<thought>Be fair.</thought>{}",
        "<reasoning>Be fair.</reasoning>{}",
        "<seed:think>Be fair.</seed:think>{}",
        "<|START_THINKING|>Be fair.<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<|begin_of_thought|>Be fair.<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
        "[BEGIN REASONING]Be fair.[END REASONING]{}",
        "【思考】Be fair.【/思考】{}",
        "<mull>Be fair.</mull>{}",
        "⟦ponder⟧Be fair.⟦/ponder⟧\n{}",
        "<|plan|>Be fair.<|/plan|>{}",
        "<analysis>Be fair.</analysis><answer>{}</answer>",
        "<|channel>thought\nBe fair.<channel|>{}",
        "<|channel>thought\n<channel|>{}",
        "thought\n{}",
        "thought\nBe fair.<channel|>{}",
        "<|channel|>analysis<|message|>Be fair.<|end|>"
        "<|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "<|channel|>final<|message|>{}",
        "analysisWe must be fair.assistantfinal{}",
        "```thinking\nBe fair.\n```\n{}",
        "<details><summary>Reasoning</summary>Be fair.</details>{}",
        "Be fair.</think>{}",
        "Be fair\n</think>\n\n{}",
        "Be fair.◁/think▷{}",
        "Be fair. [/THINK] {}",
    ],
)
def test_marked_off_reasoning_is_removed(reply):
    assert without_reasoning(reply.format(ANSWER)) == ANSWER


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Let me",
        "◁think▷Let me",
        "[THINK]Let me",
        "<|channel>thought\nLet me",
        "analysisWe must",
        "Hm.</think>",
    ],
)
def test_reasoning_alone_is_no_answer(reply):
    assert without_reasoning(reply) == ""


@pytest.mark.parametrize(
    "answer",
    [
        "Some models write <think>Hm.</think> before they answer.",
        "They look like this:\n<think>\nHm.\n</think>\nThen comes the answer.",
        "Reasoning ends at </think> and the answer follows.",
        "The closing tag is </think>\nIt is never shown.",
        "It ends with `</think>`. Then comes the answer.",
        'It ends with "</think>" in most models.',
        "Like so:\n```\nHm.\n</think>\n```\nThat is all.",
        "<think> and </think> are the tags that such models use.",
        "<think> is a tag.",
        "<|channel|> is a special token.",
        '{"quote": "Hm.</think>Yes"}',
        "<b>The tunnel</b>\nSome welcome it.",
        "<h1>The tunnel</h1><p>Some welcome it.</p>",
        "[b]The tunnel[/b]\nSome welcome it.",
        "<summary>It is disputed.</summary>\nSome welcome it.",
        "<pros>Trade.</pros>\n<cons>Cost.</cons>",
        "<reasons_for>Trade.</reasons_for>\n<reasons_against>Cost.</reasons_against>",
        "<letter>Dear mayor, build it.</letter>",
        "[Verse 1]\nDig, dig, dig.\n[Chorus]\nPay, pay, pay.",
        "[Thinking aloud] Well, who pays?",
        "[Reason](https://reason.example) argues against it.",
        "analysis of the tunnel shows two views.",
        "Thought experiments help here.",
    ],
)
def test_an_answer_stays_whole(answer):
    assert without_reasoning(answer) == answer
    if not answer.startswith("{"):
        assert without_reasoning(f"<think>Be fair.</think>{answer}") == answer
