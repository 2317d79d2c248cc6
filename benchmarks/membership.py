"""Times a multiple-membership fit beside lme4, which is handed the same matrix in place of a factor's."""

from scaling import teams
from timing import seconds, seconds_in_r

import mmreport as mm

MATRIX = """
members <- strsplit(as.character(d$team), ",")
who <- factor(unlist(members))
Zt <- Matrix::sparseMatrix(as.integer(who), rep(seq_along(members), lengths(members)), x = 1)
d$member <- factor(rep_len(levels(who), nrow(d)), levels(who))
"""
FIT = """
parts <- lFormula(y ~ x + (1 | member), d)
parts$reTrms$Zt <- parts$reTrms$Ztlist[[1]] <- Zt
deviance <- do.call(mkLmerDevfun, parts)
mkMerMod(environment(deviance), optimizeLmer(deviance), parts$reTrms, parts$fr)
"""


def row(rows: int, members: int) -> str:
    data = teams(rows, members)
    ours = seconds(lambda: mm.fit("y ~ x + (1 | members(team))", data))
    return f"| {rows:,} | {members:,} | {ours:.3f} | {seconds_in_r(FIT, data, MATRIX):.3f} |"


if __name__ == "__main__":
    mm.fit("y ~ x + (1 | members(team))", teams(100, 10))  # loads the kernels
    print("| Rows | Members | mmreport, seconds | lme4, seconds |\n|--:|--:|--:|--:|")
    for size in ((1000, 50), (100_000, 2000)):
        print(row(*size), flush=True)
