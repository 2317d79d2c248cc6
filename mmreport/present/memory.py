"""Results that a report asks for several times, and that take seconds on a large model."""

from collections.abc import Callable, Hashable
from functools import wraps
from typing import Any, TypeVar, cast
from weakref import WeakKeyDictionary

from mmreport.inference.record import Fitted

Function = TypeVar("Function", bound=Callable[..., Any])


def remembered(function: Function) -> Function:
    """Keep the results of a function of a fit, and of other positional arguments, for as long as the fit lives."""
    by_fit: WeakKeyDictionary[Fitted, dict[Hashable, Any]] = WeakKeyDictionary()

    @wraps(function)
    def recall(fitted: Fitted, *arguments: Hashable) -> Any:
        known = by_fit.setdefault(fitted, {})
        if arguments not in known:
            known[arguments] = function(fitted, *arguments)
        return known[arguments]

    return cast(Function, recall)
