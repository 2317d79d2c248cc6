"""What `Fit.pca` returns."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

import pandas as pd

from mmreport.errors import ModelError
from mmreport.inference.components import Components, principal_components
from mmreport.inference.record import Fitted
from mmreport.present import facts, labels
from mmreport.present.inline import count, fixed, join, percent, significant
from mmreport.present.table import Column, Table
from mmreport.present.text import Block, Paragraph, Stack, Text, code

if TYPE_CHECKING:
    from mmreport.present.figure import Plot


class PCA(Block, Mapping[str, Components]):
    """The principal components of the random effects, by grouping factor. Printing it shows a sentence and a table.

    ``pca[group]`` has that factor's `sd`, `proportion`, `cumulative`, `loadings`, `dimensions` and `empty`.

    Examples
    --------
    >>> import mmreport as mm
    >>> pca = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy")).pca()
    >>> pca.dimensions, pca["Subject"].cumulative.round(3).tolist()
    ({'Subject': 2}, [0.946, 1.0])
    """

    def __init__(self, fitted: Fitted) -> None:
        self._groups, self._doubt = principal_components(fitted), facts.provisional(fitted)
        self._names = labels.plain_names(fitted)

    def __getitem__(self, group: str) -> Components:
        return self._groups[group]

    def __iter__(self) -> Iterator[str]:
        return iter(self._groups)

    def __len__(self) -> int:
        return len(self._groups)

    @property
    def dimensions(self) -> dict[str, int]:
        """How many dimensions have variance, for each grouping factor."""
        return {group: each.dimensions for group, each in self.items()}

    @property
    def empty(self) -> int:
        """How many dimensions have no variance, over all the grouping factors."""
        return sum(each.empty for each in self.values())

    @property
    def frame(self) -> pd.DataFrame:
        """Columns `group`, `component`, `sd`, `proportion`, `cumulative` and `supported`."""
        frames = {
            group: pd.concat([each.sd, each.proportion, each.cumulative], axis=1).assign(supported=each.sd > 0)
            for group, each in self.items()
        }
        return pd.concat(frames, names=["group"]).reset_index()

    def sentence(self) -> Text:
        """Say how many dimensions the data support."""
        sizes = join(
            f"{each.dimensions} of {count(len(each.sd), 'dimension')} for {code(group)}" for group, each in self.items()
        )
        rest = "one is" if self.empty == 1 else f"{self.empty} are"
        verdict = f"The other {rest} empty, so the fit is singular." if self.empty else "None is empty."
        return Text(f"The random effects vary in {sizes}. {verdict} {self._doubt}".strip())

    def table(self, *, label: str | None = "pca") -> Table:
        """Tabulate each component's standard deviation and share of the variance."""
        rows = list(self.frame.fillna(0).itertuples())
        columns = [
            Column("Group", [row.group if row.component == 1 else "" for row in rows], numeric=False),
            Column("Component", [str(row.component) for row in rows]),
            Column("SD", [significant(row.sd) for row in rows]),
            Column("Variance", [percent(row.proportion, 1) if row.supported else "empty" for row in rows]),
            Column("Cumulative", [percent(row.cumulative, 1) if row.supported else "" for row in rows]),
        ]
        note = "The shares depend on the units of the predictors. The number of empty dimensions does not."
        return Table(columns, "Principal components of the random effects", note, label)

    def loadings_table(self, group: str, *, label: str | None = "loadings") -> Table:
        """Tabulate how the effects of `group` make up each component that has variance."""
        if group not in self:
            raise ModelError(f"The model has no grouping factor {group!r}. It has {join(map(repr, self))}.")
        loadings = self[group].loadings.iloc[:, : self[group].dimensions]
        columns = [Column(f"PC{number}", [fixed(value) for value in values]) for number, values in loadings.items()]
        effects = Column("Effect", [self._names.get(name, name) for name in loadings.index], numeric=False)
        return Table([effects, *columns], f"Loadings of the components for {code(group)}", label=label)

    def plot(self) -> "Plot":
        """Draw a scree plot."""
        from mmreport.present.scree import scree

        return scree(self.frame, self.sentence())

    def __str__(self) -> str:
        return str(self._shown())

    def markdown(self, *, quarto: bool) -> str:
        """Return the sentence and the table."""
        return self._shown().markdown(quarto=quarto)

    def _shown(self) -> Block:
        return Stack([Paragraph(self.sentence()), self.table(label=None)])
