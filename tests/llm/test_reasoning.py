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
        "\ufeff<think>Be fair.</think>{}",
        "[Start of thought process]Be fair.[End of thought process]{}",
        "[careful thinking]Be fair.[/careful thinking]{}",
        "<inner_monologue>Be fair.</inner_monologue>{}",
    ],
)
def test_marked_off_reasoning_is_removed(reply):
    assert without_reasoning(reply.format(ANSWER)) == ANSWER


def test_an_answer_after_unknown_markers_may_begin_with_a_link():
    answer = "[The Post](https://post.example) argues against it."
    assert without_reasoning(f"<mull>Be fair.</mull>{answer}") == answer


def test_reasoning_and_an_answer_may_both_begin_in_lower_case():
    assert without_reasoning("<think> the user wants both sides</think> some welcome it") == "some welcome it"


@pytest.mark.parametrize(
    "reply",
    [
        "<think>Let me",
        "<think> the user wants",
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
        "[Start of draft]\nDear mayor, build it.\n[End of draft]\nI can make it shorter.",
        "[BEGIN OP-ED]\nBuild it.\n[END OP-ED]\n\nI can change the tone.",
        "<letter>Dear mayor, build it.</letter>\nI can make it shorter.",
        "<supporters>Trade grows.</supporters>\nCritics fear the cost.",
        "<case_for>Trade grows.</case_for>\nCritics fear the cost.",
        "[Background]It was planned in 1990.[/Background]\nSome welcome it.",
        "[Monologue]\nBuild it!\n[End of monologue]",
        "Build it!\n\n[End of monologue]\n\nI can make it shorter.",
        "Imagine a town.\n[End of thought experiment]\nSo the tunnel matters.",
        "It costs millions.\n[Stop and think]\nWho pays?",
        "[THOUGHT EXPERIMENT]\nImagine a town.",
        "<Thoughts on the tunnel>\nSome welcome it.",
        "«Thoughts and prayers» Is all that they offer.",
        "《思想与思考》认为应当修建隧道。",
        "<think> Tags hold a model's reasoning.",
        '<verdict>{"score": 1}</verdict>\nThat is my assessment.',
        'My verdict: {"quote": "Hm.</think>Yes"}',
    ],
)
def test_an_answer_stays_whole(answer):
    assert without_reasoning(answer) == answer
    if "{" not in answer:
        assert without_reasoning(f"<think>Be fair.</think>{answer}") == answer
