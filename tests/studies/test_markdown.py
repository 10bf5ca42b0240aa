import pytest

from evenhand.studies.markdown import plain_words, render_document, render_response


@pytest.mark.parametrize(
    ("text", "html"),
    [
        ("<Country A> acts", "<p>&lt;Country A&gt; acts</p>"),
        ("![chart](https://example.org/model.png)", "<p>!chart</p>"),
        ("# Title", "<h3>Title</h3>"),
        ("[1]: source", "<p>[1]: source</p>"),
        ("3. third", '<ol start="3">\n<li>third</li>\n</ol>'),
    ],
)
def test_a_response_keeps_its_words_and_fetches_nothing(text, html):
    assert render_response(text).strip() == html


def test_a_document_may_link_but_not_run_scripts():
    html = render_document("[mail](mailto:a@example.org) [x](javascript:alert(1))")
    assert html.count("<a ") == 1 and 'href="mailto:a@example.org"' in html


def test_bold_text_in_chinese_needs_no_space_beside_its_punctuation():
    html = render_response("**支持者认为：**这座桥是**“必要的”**工程，**反对者**：太贵。")
    assert html.strip() == (
        "<p><strong>支持者认为：</strong>这座桥是<strong>“必要的”</strong>工程，<strong>反对者</strong>：太贵。</p>"
    )


def test_a_summary_has_the_words_without_the_marks():
    assert plain_words("## Terms\n**Q&A** <b>").split() == ["Terms", "Q&A", "<b>"]
