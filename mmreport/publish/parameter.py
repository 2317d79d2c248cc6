"""One parameter of a page: what it may hold, and how a value is checked."""

import contextlib
import math
import numbers
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Any, get_args

from mmreport.errors import ParameterError
from mmreport.present.inline import join

TYPES: dict[str, Any] = {
    **{kind.__name__: kind for kind in (int, float, bool, str, Path)},
    **{str(kind): kind for kind in (list[int], list[float], list[str])},
}
_NOUNS = {
    int: ("a whole number", "whole numbers"),
    float: ("a number", "numbers"),
    bool: ("true or false", ""),
    str: ("text", "texts"),
    Path: ("an existing file", ""),
}
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


@dataclass(frozen=True)
class Parameter:
    """A value that the reader of a page may change. Declare it in `mmreport.parameters`.

    Parameters
    ----------
    type : type
        ``int``, ``float``, ``bool``, ``str``, ``Path`` (a file to read), ``list[int]``, ``list[float]`` or
        ``list[str]``.
    default : object
        The value when none is given. With ``None`` the parameter may be left empty.
    description : str
        What it means, for ``mmreport list`` and for forms.
    min, max : number, optional
        The least and the greatest value allowed, for a number or for each number of a list.
    choices : sequence, optional
        The only values allowed.
    length : int, optional
        How many values a list must have. By default any number but none.

    Examples
    --------
    >>> woods = Parameter(list[int], [15, 60], "Woods in a survey", min=3, max=500)
    >>> woods.allowed
    'whole numbers from 3 to 500'
    >>> woods.checked("10, 20, 40")
    [10, 20, 40]
    """

    type: Any
    default: Any
    description: str
    _: KW_ONLY
    min: float | None = None
    max: float | None = None
    choices: Sequence[Any] | None = None
    length: int | None = None

    def __post_init__(self) -> None:
        if self.type not in TYPES.values():
            raise ParameterError(f"A parameter's type is {join(TYPES, 'or')}, not {self.type!r}.")
        if (self.min, self.max) != (None, None) and self.item_type not in (int, float):
            raise ParameterError("Only numbers can have a min or a max. For text, give choices.")
        if self.length is not None and not self.is_list:
            raise ParameterError("Only a list can have a length.")
        if self.type is not Path:  # a default file lies beside the page, and is looked for when it is needed
            object.__setattr__(self, "default", self.checked(self.default, "The default"))

    @property
    def is_list(self) -> bool:
        """Whether the parameter holds several values."""
        return bool(get_args(self.type))

    @property
    def item_type(self) -> Any:
        """The type of the value, or of each value of a list."""
        return get_args(self.type)[0] if self.is_list else self.type

    @property
    def allowed(self) -> str:
        """What the parameter may hold, in words."""
        count = f"{self.length} " if self.length else ""
        if self.choices is not None:
            options = join(map(as_typed, self.choices), "or", limit=len(self.choices))
            return f"{count or 'any '}of {options}" if self.is_list else options
        noun = count + _NOUNS[self.item_type][self.is_list]
        if self.min is not None and self.max is not None:
            return f"{noun} from {as_typed(self.min)} to {as_typed(self.max)}"
        if self.min is not None:
            return f"{noun} of at least {as_typed(self.min)}"
        return noun if self.max is None else f"{noun} of at most {as_typed(self.max)}"

    def checked(self, value: Any, name: str = "The value") -> Any:
        """Return `value` as the declared type, or raise `ParameterError`. Text is read as the command line reads it."""
        if self.default is None and (value is None or (isinstance(value, str) and not value)):
            return None
        try:
            return self._list(value) if self.is_list else self._item(value)
        except (ValueError, OverflowError, OSError):
            commas = ", separated by commas" if self.is_list else ""
            raise ParameterError(f"{name} must be {self.allowed}{commas}, not {as_typed(value)!r}.") from None

    def _list(self, value: Any) -> list[Any]:
        if isinstance(value, str):
            value = [part.strip() for part in value.strip().removeprefix("[").removesuffix("]").split(",")]
        items = [self._item(item) for item in (value if isinstance(value, Iterable) else [value])]
        _require(bool(items) and "" not in items and self.length in (None, len(items)))
        return items

    def _item(self, value: Any) -> Any:
        item = _READERS[self.item_type](value)
        _require(self.min is None or item >= self.min)
        _require(self.max is None or item <= self.max)
        _require(self.choices is None or item in self.choices)
        return item


def as_typed(value: Any) -> str:
    """Write a value as it would be typed after ``-P name=``."""
    if isinstance(value, list | tuple):
        return ",".join(map(as_typed, value))
    if isinstance(value, bool):
        return str(value).lower()
    return "" if value is None else str(value).removesuffix(".0" if isinstance(value, float) else "")


def _require(holds: bool) -> None:
    if not holds:
        raise ValueError


def _number(value: Any) -> float:
    _require(isinstance(value, str | numbers.Real) and not isinstance(value, bool))
    _require(math.isfinite(float(value)))
    return float(value)


def _whole_number(value: Any) -> int:
    _require(_number(value).is_integer())
    with contextlib.suppress(ValueError):
        return int(value)  # exactly, for a seed may have more digits than a float holds
    return int(float(value))


def _truth(value: Any) -> bool:
    _require(str(value).lower() in _TRUTHS)
    return _TRUTHS[str(value).lower()]


def _text(value: Any) -> str:
    _require(isinstance(value, str))
    return str(value)


def _file(value: Any) -> Path:
    _require(isinstance(value, str | os.PathLike))
    path = Path(os.path.expanduser(value)).absolute()  # noqa: PTH111 (Path.expanduser raises on "~draft.csv")
    _require(path.is_file())
    return path


_READERS: dict[type, Callable[[Any], Any]] = {int: _whole_number, float: _number, bool: _truth, str: _text, Path: _file}
