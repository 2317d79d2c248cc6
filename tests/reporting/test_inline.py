import math
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from mmreport import inline


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (inline.fixed(-0.004), "0.00"),
        (inline.fixed(np.float32(-1234567.0), 0), "−1,234,567"),
        (inline.fixed(-math.inf), "−∞"),
        (inline.significant(0.00025, 2), "0.00025"),
        (inline.significant(999.6), "1,000"),
        (inline.significant(-0.0), "0"),
        (inline.significant(-1.234e-9), "−1.23 × 10⁻⁹"),
        (inline.scientific(9.99e11), "1.0 × 10¹²"),
        (inline.percent(0), "0%"),
        (inline.percent(0.0004, 1), "<0.1%"),
        (inline.percent(1), "100%"),
        (inline.percent(-0.25), "−25%"),
        (inline.p_value(0.001), "p = 0.001"),
        (inline.p_value(0.00099), "p < 0.001"),
        (inline.p_value(0.9999, named=False), "> 0.999"),
        (inline.interval(0.00011, 0.00039), "0.00011 to 0.00039"),
        (inline.interval(-2, math.inf), "−2.00 to ∞"),
        (inline.count(0, "batch"), "0 batches"),
        (inline.count(np.int64(2), "day"), "2 days"),
        (inline.names([]), "none"),
        (inline.names([1, 2], "or"), "1 or 2"),
    ],
)
def test_values_are_written_as_an_editor_would(value, expected):
    assert value.replace("\u00a0", " ") == expected


@pytest.mark.parametrize("missing", [math.nan, None, pd.NA])
@pytest.mark.parametrize("write", [inline.fixed, inline.significant, inline.scientific, inline.percent, inline.count])
def test_missing_values_are_named(write, missing):
    assert write(missing) == "NA"


@given(st.floats(-1e300, 1e300, allow_subnormal=False), st.integers(1, 6))
def test_significant_digits_read_back_as_the_rounded_value(value, digits):
    tex = inline.significant(value, digits).math
    plain = tex.replace("{,}", "").replace(r" \times 10^{", "e").removesuffix("}")
    assert float(plain) == float(f"{value:.{digits}g}")


@given(st.text("ab1 .-+:()[]{}<>|$@*_`\\#&;!~\"'=/", min_size=1).map(str.strip).filter(bool))
def test_any_text_survives_a_notebooks_markdown(text):
    _, paragraph, _ = (
        MarkdownIt("commonmark").enable(["table", "strikethrough"]).parse(inline.text(text)._repr_markdown_())
    )
    pieces = [token for token in paragraph.children if token.content not in ("<span>", "</span>")]
    assert {token.type for token in pieces} == {"text"}
    assert "".join(token.content for token in pieces) == text


def test_text_keeps_its_code_font_through_a_pickle():
    assert pickle.loads(pickle.dumps(inline.code("a*b")))._repr_markdown_() == "`a*b`"
