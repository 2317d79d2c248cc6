"""Values for prose. Each is a string that also knows its Markdown, so a page can use it as it is."""

import math
import re
from collections.abc import Iterable

from mmreport.present import text as _text
from mmreport.present.text import EXPONENT_DIGITS, SUPERSCRIPTS, Text, rewrite_powers

__all__ = ["code", "count", "fixed", "interval", "names", "p_value", "percent", "scientific", "significant", "text"]

_PLAIN_EXPONENTS = range(-5, 9)  # beyond these, zeros are too many to count


class Tex(str):
    """TeX for use between dollar signs, which a page takes unescaped."""

    def _repr_markdown_(self) -> str:
        return str(self)


class Number(Text):
    """A formatted number. It reads correctly between dollar signs too, where `math` gives the best spacing."""

    def markdown(self, *, quarto: bool) -> str:
        """Escape only the percent sign, as both Markdown and TeX understand."""
        guard = "\u2060" if self.startswith(">") else ""  # or a line that began with it would be a quotation
        return guard + self.replace("%", r"\%")

    @property
    def math(self) -> Tex:
        r"""The same number in TeX.

        Examples
        --------
        >>> print(scientific(-0.000012).math)
        -1.2 \times 10^{-5}
        """
        tex = re.sub(r" to |NA", r"\\text{\g<0>}", self)
        tex = rewrite_powers(tex, r" \times 10^{{{}}}")
        return Tex(tex.translate({ord("−"): "-", ord(","): "{,}", ord("%"): r"\%", ord("∞"): r"\infty", 0xA0: " "}))


def fixed(value: float, decimals: int = 2) -> Number:
    """Round to a number of decimal places. A missing value is "NA".

    Examples
    --------
    >>> fixed(-1234.567), fixed(-0.001), fixed(float("nan"))
    ('−1,234.57', '0.00', 'NA')
    """
    number = _as_float(value)
    if math.isnan(number):
        return Number("NA")
    digits = f"{round(number, decimals):z,.{max(decimals, 0)}f}"
    return Number(digits.replace("inf", "∞").replace("-", "−"))


def significant(value: float, digits: int = 3) -> Number:
    """Round to significant digits, with a power of ten for very large and very small values.

    Examples
    --------
    >>> significant(0.00025), significant(9.996), significant(123456)
    ('0.000250', '10.0', '123,000')
    """
    if not _has_magnitude(value):
        return fixed(value, 0)
    if _exponent(value, digits) not in _PLAIN_EXPONENTS:
        return scientific(value, digits)
    return fixed(value, decimals_for(value, digits))


def scientific(value: float, digits: int = 2) -> Number:
    """Write significant digits times a power of ten.

    Examples
    --------
    >>> scientific(0.0000123).split()
    ['1.2', '×', '10⁻⁵']
    """
    if not _has_magnitude(value):
        return fixed(value, 0)
    mantissa, exponent = f"{float(value):.{digits - 1}e}".split("e")
    power = str(int(exponent)).translate(str.maketrans(EXPONENT_DIGITS, SUPERSCRIPTS))
    return Number(f"{mantissa.replace('-', '−')}\u00a0×\u00a010{power}")


def percent(share: float, decimals: int = 0) -> Number:
    """Write a share of one as a percentage. Only none is "0%", and only all is "100%".

    Examples
    --------
    >>> percent(0.256), percent(0.256, 1), percent(0.999)
    ('26%', '25.6%', '>99%')
    """
    points, step = 100 * _as_float(share), 10.0**-decimals
    if not math.isfinite(points):
        return fixed(points)
    if 0 < points < 100 and round(points, decimals) in (0, 100):
        return Number(f"<{fixed(step, decimals)}%" if points < 50 else f">{fixed(100 - step, decimals)}%")
    return Number(f"{fixed(points, decimals)}%")


def p_value(p: float, decimals: int = 3, *, named: bool = True) -> Number:
    """Write a p-value, as a bound when it would round to 0 or 1. With ``named=False`` the "p =" is left out.

    Examples
    --------
    >>> p_value(0.0312, named=False), p_value(1e-9).split()
    ('0.031', ['p', '<', '0.001'])
    """
    p, step = _as_float(p), 10.0**-decimals
    relation, shown = ("<", step) if p < step else (">", 1 - step) if p > 1 - step else ("=", p)
    words = ["p", relation] if named else [relation] if relation != "=" else []
    return Number("\u00a0".join([*words, fixed(shown, decimals)]))


def interval(low: float, high: float, decimals: int | None = None) -> Number:
    """Write two limits, by default to the decimal place that gives their distance two significant digits.

    Examples
    --------
    >>> interval(-0.0312, 0.254), interval(7.2, 13.73, decimals=2)
    ('−0.03 to 0.25', '7.20 to 13.73')
    """
    if decimals is not None:
        return Number(f"{fixed(low, decimals)} to {fixed(high, decimals)}")
    distance = _as_float(high) - _as_float(low)
    if not _has_magnitude(distance):
        return Number(f"{significant(low)} to {significant(high)}")
    place = decimals_for(distance, 2)
    return Number(f"{to_place(low, place)} to {to_place(high, place)}")


def count(number: int, noun: str = "", plural: str | None = None) -> Text:
    """Write a count with its noun. The plural follows the regular English rules unless it is given.

    Examples
    --------
    >>> count(1, "row"), count(1200, "study"), count(2, "mouse", "mice")
    ('1 row', '1,200 studies', '2 mice')
    """
    if noun and fixed(number, 0) != "1":
        noun = plural or re.sub(r"(?<=[^aeiou])y$", "ie", re.sub(r"(s|x|z|ch|sh)$", r"\1e", noun)) + "s"
    return Text(f"{fixed(number, 0)} {noun}".strip())


def names(items: Iterable[object], conjunction: str = "and", limit: int = 8) -> Text:
    """List names in a sentence, counting those beyond `limit`.

    Examples
    --------
    >>> names(["oak", "ash", "elm"]), names("abcde", limit=2)
    ('oak, ash and elm', 'a, b and 3 others')
    """
    return Text(join(map(str, items), conjunction, limit))


def text(value: object) -> Text:
    """Show a name or any other text literally, even if it holds ``$``, ``@``, ``|`` or HTML."""
    return Text(str(value))


def code(value: object) -> Text:
    """Show a name or a formula literally, in the code font."""
    return Text(_text.code(value))


def join(words: Iterable[str], conjunction: str = "and", limit: int = 8) -> str:
    """Join words as `names` does, keeping their marks for a longer `Text`."""
    listed = list(words)
    if len(listed) > limit:
        listed[limit:] = [count(len(listed) - limit, "other")]
    return f" {conjunction} ".join(filter(None, [", ".join(listed[:-1]), *listed[-1:]])) or "none"


def decimals_for(value: float, digits: int) -> int:
    """Return the decimal place of the last of `digits` significant digits; negative for tens and above."""
    return digits - 1 - (_exponent(value, digits) if _has_magnitude(value) else 0)


def to_place(value: float, place: int) -> Number:
    """Round to a decimal place, keeping all whole digits, and with a power of ten if the zeros would be many."""
    exponent = _exponent(value, 15) if _has_magnitude(value) else 0
    if exponent >= _PLAIN_EXPONENTS.stop or (place > 7 and exponent < -3):
        return scientific(value, min(max(exponent + place + 1, 2), 6))
    return fixed(value, min(max(place, 0), 12))


def _as_float(value: float) -> float:
    try:
        return float(value)
    except TypeError:
        if value is None or str(value) == "<NA>":  # pandas' missing value, without importing pandas
            return math.nan
        raise


def _has_magnitude(value: float) -> bool:
    return math.isfinite(_as_float(value)) and value != 0


def _exponent(value: float, digits: int) -> int:
    """Return the power of ten after rounding, so that 9.996 to three digits counts as 10."""
    return int(f"{float(value):.{digits - 1}e}".partition("e")[2])
