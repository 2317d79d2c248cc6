# Writes answers.json: lme4's log-likelihood, the best from three starts, for simulated tables with several maxima.
library(lme4)
tables <- split(read.csv("tables.csv"), ~case)
answer <- function(case, formula, family = "gaussian", reml = FALSE) {
  from <- function(start) {
    if (family == "gaussian") lmer(formula, tables[[case]], reml, lmerControl("bobyqa"), start)
    else glmer(formula, tables[[case]], family, start = start)
  }
  fit <- from(NULL)
  others <- lapply(c(0.01, 5), function(size) try(from(list(theta = size * (getME(fit, "lower") == 0)))))
  logliks <- sapply(Filter(function(each) is(each, "merMod"), c(fit, others)), logLik)
  list(case = case, formula = formula, family = family, reml = reml, loglik = max(logliks))
}
answers <- list(
  answer("lower rank", "y ~ a + b + (a + b + c | g)", reml = TRUE),
  answer("one effect fewer", "y ~ a + b + (a + b || g) + (1 | h)", "poisson"),
  answer("another slope", "y ~ a + b + (a + b || g) + (1 | h)", "poisson"),
  answer("after a failed climb", "y ~ a + b + (a + b | g) + (a | h)", "binomial"),
  answer("large variances", "y ~ a + b + (1 | g) + (1 | s)"),
  answer("within against between", "y ~ a + b + (1 | g)", reml = TRUE),
  answer("counts within against between", "y ~ a + b + (1 | g) + (1 | h)", "poisson"),
  answer("small levels scatter", "y ~ 1 + (1 | g)"),
  answer("large levels agree", "y ~ 1 + (1 | g)")
)
jsonlite::write_json(answers, "answers.json", auto_unbox = TRUE, digits = NA, pretty = TRUE)
