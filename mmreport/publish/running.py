"""What a page calls while it runs. Each call works the same under mmreport, under plain Quarto and in a notebook."""

import json
import os
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from mmreport.errors import ClaimError, ParameterError
from mmreport.present.table import Column, Table
from mmreport.present.text import Text
from mmreport.publish.parameter import Parameter, as_typed

# A render names a folder in this variable. It leaves the values there, and looks there for claims that failed.
EXCHANGE = "MMREPORT_EXCHANGE"
VALUES, FAILED_CLAIMS = "values.json", "failed-claims.txt"


class Values(SimpleNamespace):
    """The values of a page's parameters, as attributes. ``vars`` gives a dict, and a page shows them as a table."""

    __slots__ = ("_declared",)  # no public attribute of our own, so that a parameter may be called "items" or "values"

    def __init__(self, declared: dict[str, Parameter], /, **values: Any) -> None:
        super().__init__(**values)
        self._declared = declared

    def __reduce__(self) -> tuple[Any, ...]:
        return Values, (self._declared,), vars(self)

    def _repr_markdown_(self) -> str:
        shown = [value.name if isinstance(value, Path) else as_typed(value) for value in vars(self).values()]
        meanings = [parameter.description for parameter in self._declared.values()]
        cells = {"Parameter": list(self._declared), "Value": shown, "Meaning": meanings}
        columns = [Column(heading, column, numeric=False) for heading, column in cells.items()]
        return Table(columns, "The parameters of this page", label="parameters")._repr_markdown_()


def parameters(**declared: Parameter) -> Values:
    """Declare a page's parameters, and return their values.

    The values are those given to ``mmreport render`` or `mmreport.render`, and otherwise the defaults. mmreport reads
    the declaration without running the page, so call this once and write each `Parameter` out with plain values.

    Examples
    --------
    >>> import mmreport as mm
    >>> p = mm.parameters(woods=mm.Parameter(int, 15, "Woods in a survey", min=3))
    >>> p.woods
    15
    """
    folder = os.environ.get(EXCHANGE)
    given = json.loads(Path(folder, VALUES).read_text(encoding="utf-8")) if folder else {}
    values = {}
    for name, parameter in declared.items():
        if not isinstance(parameter, Parameter):
            raise ParameterError(f"Declare {name} as {name}=mm.Parameter(type, default, description).")
        values[name] = parameter.checked(given.get(name, parameter.default), name)
    return Values(declared, **values)


def claim(holds: Any, statement: str) -> Text:
    """State something that the results must bear out, and return the statement for use in a sentence.

    Parameters
    ----------
    holds : bool or array of bool
        The test. Every element of an array must be true, and there must be at least one.
    statement : str
        The claim in words, taken literally.

    Raises
    ------
    ClaimError
        If the test fails. A render then stops and names the claim, even if the page catches the error.

    Examples
    --------
    >>> claim([0.3 < 1, 0.4 < 1], "every ratio is below one")
    'every ratio is below one'
    """
    import numpy as np

    tests = np.asarray(holds)
    if tests.size and tests.dtype != bool:  # NaN and any text would count as true
        raise TypeError(f'The test of the claim "{statement}" must be true or false, as a comparison is.')
    if tests.size and tests.all():
        return Text(statement)
    if folder := os.environ.get(EXCHANGE):
        with Path(folder, FAILED_CLAIMS).open("a", encoding="utf-8") as record:
            print(*statement.split(), file=record)
    raise ClaimError(f'The results do not bear out the claim "{statement}".')
