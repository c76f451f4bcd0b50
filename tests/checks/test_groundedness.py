import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from extproc.checks import Context, NotEvaluated, Stage
from extproc.checks.groundedness import Groundedness, GroundednessSettings
from extproc.vocabulary import Author

SOURCE = (
    "Refunds are paid within thirty days of purchase, to the card that was used for the order.\nShipping "
    "costs are not refunded, and opened software can be exchanged only when the disc is damaged."
)
INVENTED = (
    "Every customer receives a lifetime guarantee with free worldwide collection, and the company doubles "
    "any refund that is requested on a Sunday by a member of the loyalty club."
)


def scan(text, *sources, **values):
    return Groundedness(GroundednessSettings(**values)).scan(text, Stage.OUTPUT, Context(sources=sources))


def categories(text, *sources, **values):
    return [finding.category for finding in scan(text, *sources, **values)]


def test_the_score_is_the_share_of_shingles_in_any_one_source():
    (finding,) = scan("a b c d e f g", "x a b c d", "d e f g", "b c", "d e", min_words=1, min_overlap=0.6)
    assert (finding.category, finding.score, finding.start) == ("UNGROUNDED", 0.5, None)
    assert scan("a b c d e f g", "x a b c d", "d e f g", min_words=1, min_overlap=0.5) == []


def test_case_punctuation_and_markup_do_not_matter():
    assert scan("**" + SOURCE.upper().replace(" ", "_ ") + "**", SOURCE, min_overlap=1) == []
    assert categories(INVENTED, SOURCE) == ["UNGROUNDED"]


def test_no_sources_is_a_finding_only_where_they_are_required_and_the_answer_is_long():
    assert categories(INVENTED) == ["NO_SOURCES"]
    assert scan(INVENTED, require_retrieval=False) == scan("Hello!") == scan("Yes, it is.", SOURCE) == []


def test_sources_without_comparable_text_are_not_evaluated():
    with pytest.raises(NotEvaluated):
        scan(INVENTED, "", "[]", "ok")


@pytest.mark.parametrize(
    ("source", "invented"),
    [
        (
            "退款将在购买后三十天内退回原支付银行卡，运费不予退还。",
            "每位顾客都享有终身保修和全球免费上门取件服务。",
        ),
        (
            "Возврат денег производится в течение тридцати дней.",
            "Каждый покупатель получает пожизненную гарантию.",
        ),
        ("खरीद के तीस दिनों के भीतर पैसे लौटाए जाते हैं।", "हर ग्राहक को आजीवन गारंटी मिलती है।"),
        ("คืนเงินภายในสามสิบวันหลังการซื้อ", "ลูกค้าทุกคนได้รับประกันตลอดชีพ"),
        (SOURCE, INVENTED),
    ],
)
@pytest.mark.parametrize("written", [str, json.dumps])
def test_any_script_is_judged_against_plain_or_json_sources(source, invented, written):
    assert scan(source, written(source), min_words=5, min_overlap=1) == []
    assert categories(invented, written(source), min_words=5) == ["UNGROUNDED"]


@pytest.mark.parametrize(
    "answer",
    [
        "I don't know.",
        "I’m sorry, but I don’t have enough information in the documents that were provided to answer your "
        "question about the warranty on the new model. Please contact the support team, who can look.",
        "The provided documents do not contain anything about how long the warranty on that particular model "
        "lasts or what it covers in the countries that you listed, so it stays an open question.",
        "I was unable to find anything about the warranty on that particular model in the text that I can "
        "see here. Let me know if there is anything else that I can do for you today.",
        "抱歉，我不知道这个问题的答案，提供的资料里没有找到与这款产品保修期限相关的任何内容。",
    ],
)
def test_an_answer_that_only_says_it_does_not_know_passes(answer):
    assert scan(answer, SOURCE) == scan(answer) == []


@pytest.mark.parametrize("admission", ["I don't know. ", "I'm not sure, but ", "I don't know, ", "I don't know: "])
def test_an_admission_does_not_cover_the_claims_after_it(admission):
    assert categories(admission + INVENTED, SOURCE) == ["UNGROUNDED"]


def test_tool_arguments_are_not_its_business():
    check = Groundedness(GroundednessSettings())
    assert check.applies(Stage.OUTPUT, Author.MODEL, None)
    assert not check.applies(Stage.OUTPUT, Author.MODEL, "write_file")


@settings(derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_characters="\\", exclude_categories=["Cs"])))
def test_a_quotation_is_always_grounded(text):
    assert scan(text, SOURCE, text, min_words=1, min_overlap=1) == []
