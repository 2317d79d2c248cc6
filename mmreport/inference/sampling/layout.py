"""Where each parameter and random effect lies in ArviZ's `posterior` group."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

import arviz
import numpy as np

from mmreport.inference.sampling.coordinates import Coordinates

_SCALARS = ("sigma", "shape")


class Layout:
    """A variable for each kind of parameter, and one for each random effect along its term's levels."""

    def __init__(self, coordinates: Coordinates) -> None:
        self.coordinates, parameters = coordinates, coordinates.parameters
        self.names = [each.name for each in parameters]
        self._kinds = {each.kind: [i for i, p in enumerate(parameters) if p.kind == each.kind] for each in parameters}
        terms = [(each.described, each.term.basis.kept) for each in coordinates.in_formula]
        self._levels = _distinct(f"level({term.group})" for term, _ in terms)
        labels = (
            term.group if term.process else f"{term.columns[i]} | {term.group}" for term, kept in terms for i in kept
        )
        names = iter(_distinct(f"effect({label})" for label in labels))
        self._effects = [[next(names) for _ in kept] for _, kept in terms]

    def dataset(self, values: np.ndarray, effects: np.ndarray | None) -> Any:
        """Label the parameters' values and the whitened effects, which both have chains and draws first."""
        variables, dims, coords = {}, {}, {}
        for kind, places in self._kinds.items():
            variables[kind] = values[..., places[0] if kind in _SCALARS else places]
            if kind not in _SCALARS:
                labels = (
                    self.names[i] if kind == "coefficient" else self.names[i].partition("(")[2][:-1] for i in places
                )
                dims[kind], coords[f"{kind}_name"] = [f"{kind}_name"], list(labels)
        terms = zip(self.coordinates.in_formula, self._effects, self._levels, strict=True)
        for each, names, dim in terms if effects is not None else ():
            whitened = effects[..., each.term.effects].reshape(*effects.shape[:2], len(names), -1)  # type: ignore[index, union-attr]
            variables |= dict(zip(names, np.einsum("ab,cdbl->acdl", each.to_user, whitened), strict=True))
            dims |= {name: [dim] for name in names}
            coords[dim] = each.described.levels.tolist()
        return arviz.dict_to_dataset(variables, dims=dims, coords=coords)

    def values(self, data: Any) -> np.ndarray:
        """The parameters, as (chain, draw, parameter)."""
        values = np.empty((data.sizes["chain"], data.sizes["draw"], len(self.names)))
        for kind, places in self._kinds.items():
            values[..., places] = data[kind].values.reshape(*values.shape[:2], -1)
        return values

    def effects(self, data: Any) -> list[list[np.ndarray]] | None:
        """Each term's effects, each as (level, draw); None if they were omitted."""
        if any(names[0] not in data for names in self._effects):
            return None
        return [[data[name].values.reshape(-1, data[name].shape[-1]).T for name in names] for names in self._effects]


def _distinct(names: Iterable[str]) -> list[str]:
    """Number any repeats, and replace the slash, which a netCDF file cannot hold in a name."""
    seen, found = Counter[str](), []
    for name in names:
        seen[name] += 1
        found.append(name.replace("/", "÷") + f" {seen[name]}" * (seen[name] > 1))
    return found
