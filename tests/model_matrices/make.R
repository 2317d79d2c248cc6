# Writes the table and R's model matrices that test_design.py and test_contrasts.py compare with: Rscript make.R
library(splines)
set.seed(1)
d <- expand.grid(a = c("p", "q", "r"), b = c("u", "v"), f = c("k", "l", "m", "n"))
d <- transform(d, x = round(runif(24, 1, 9), 2), z = round(rnorm(24), 2), n = sample(rep(c(2, 10, 1), 8)))
write.csv(d, "table.csv", row.names = FALSE)

formulas <- c(
  "a * b", "b:a + a", "a:b", "0 + a:b", "a * x - 1", "-1 + x + a + b", "0 + x:a + b", "0 + x + x:a + b:z",
  "a / b", "a / b / x", "(a + b) / x", "0 + a / x", "x %in% a + a", "a:x + b", "a:x + a:b", "x:z:a + z",
  "(a + b + x)^2", "(a + b + x)^2 - a:b", "a * b * x", "x * (1 + a) + (b - x)", "a * b - a", "0 + a + 1",
  "x + I(x^2) + I(-x^2 / 2 + z * 2^-1)", "log(x) + log2(z + 4) + log10(x + 1) + log1p(x) + log(x + 3, 3)",
  "sqrt(x) + exp(z) + abs(z) + sin(x) + cos(x) + I(x %% 2)", "scale(x) * scale(z, scale = FALSE)",
  "scale(x, center = FALSE) + scale(z, 1, 2)", "I((x - mean(x)) / sd(x))", "poly(x, 3)", "poly(x, 2, raw = TRUE) * b",
  "a:poly(x, 2)", "bs(x, df = 5)", "bs(x, knots = c(3, 6), degree = 2)", "factor(n) + as.factor(z > 0)",
  "factor(n, levels = c(10, 1, 2))", "relevel(a, ref = 'q') * x", "I(x > 4) * z", "I(a == 'q' | !(z <= 0) & b != 'u')"
)
as_columns <- function(m) unname(split(m, col(m)))
cases <- lapply(formulas, function(right) list(right = right, x = as_columns(model.matrix(reformulate(right), d))))
schemes <- list(
  treatment = contr.treatment, sum = contr.sum, helmert = contr.helmert, difference = MASS::contr.sdif,
  polynomial = contr.poly
)
contrasts <- lapply(schemes, function(scheme) as_columns(model.matrix(~ f * x, d, contrasts.arg = list(f = scheme))))
jsonlite::write_json(list(formulas = cases, contrasts = contrasts), "answers.json", digits = I(12), auto_unbox = TRUE)
