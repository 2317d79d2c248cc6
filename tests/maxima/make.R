# Writes answers.json: lme4's log-likelihood for tables from benchmarks/awkward.py that have several maxima.
library(lme4)
tables <- split(read.csv("tables.csv"), ~case)
answer <- function(case, bars, family = "gaussian", reml = FALSE) {
  formula <- paste("y ~ a + b +", bars)
  fit <- if (family == "gaussian") lmer(formula, tables[[case]], reml, lmerControl("bobyqa"))
    else glmer(formula, tables[[case]], family)
  list(case = case, formula = formula, family = family, reml = reml, loglik = c(logLik(fit)))
}
answers <- list(
  answer("lower rank", "(a + b + c | g)", reml = TRUE),
  answer("one effect fewer", "(a + b || g) + (1 | h)", "poisson"),
  answer("another slope", "(a + b || g) + (1 | h)", "poisson"),
  answer("after a failed climb", "(a + b | g) + (a | h)", "binomial"),
  answer("large variances", "(1 | g) + (1 | s)")
)
jsonlite::write_json(answers, "answers.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
