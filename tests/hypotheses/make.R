# Writes table.csv and answers.json: what lmerTest, pbkrtest and emmeans give for each design. Run it in this folder.
suppressMessages({library(lmerTest); library(emmeans)})
set.seed(11)
n <- 200
d <- data.frame(
  g = sample(20, n, TRUE), h = sample(8, n, TRUE), a = sample(c("a1", "a2", "a3"), n, TRUE, c(3, 2, 1)),
  b = sample(c("b1", "b2", "b3", "b4"), n, TRUE, c(2, 2, 1, 3)), x = round(rnorm(n, 3), 2), z = round(runif(n, 1, 5), 2),
  two = rbinom(n, 1, 0.3), w = round(runif(n, 0.3, 3), 2), size = sample(3:9, n, TRUE), stringsAsFactors = TRUE)
d$between <- factor(c("p", "q", "r")[d$g %% 3 + 1])
d$gap <- factor(ifelse(d$a == "a2" & d$b == "b3", "b1", as.character(d$b)))
d$twice <- 2 * d$x
eta <- with(d, 0.2 * (x - 3) + 0.3 * (a == "a2") + 0.3 * (b == "b4") + rnorm(20, 0, 0.6)[g] + rnorm(8, 0, 0.4)[h] +
  rnorm(20, 0, 0.3)[g] * (x - 3))
d <- transform(d, y = round(eta + rnorm(n, 0, 0.6), 3), noise = round(rnorm(n), 3), count = rpois(n, z * exp(eta)),
  wins = rbinom(n, size, plogis(eta)), time = round(rgamma(n, 8, 8 / exp(eta / 3)), 3),
  spread = rnbinom(n, 3, mu = 4 * exp(eta)))
d$noise <- round(d$noise - 0.7 * ave(d$noise, d$g), 3)
write.csv(d, "table.csv", row.names = FALSE)

answers <- list()
keep <- function(formula, method, options, values) {
  values <- unname(as.matrix(as.data.frame(values)))
  answers[[length(answers) + 1]] <<- list(formula = formula, fit = how, method = method, options = options, values = values)
}
limits <- function(grid, ...) {
  s <- as.data.frame(summary(grid, infer = TRUE, ...))
  s[c(which(names(s) == "SE") + -1:3, ncol(s))]
}
margins <- function(formula, m, of, by = NULL, at = NULL, df = "satterthwaite", slope = NULL) {
  options <- Filter(length, list(by = by, at = at, df = df))
  arguments <- list(m, of, by = by, at = as.list(at), lmer.df = df, nesting = NULL, data = d)
  if (is.null(slope)) {
    grid <- do.call(emmeans, arguments)
    for (scale in c("link", "response"))
      keep(formula, "marginal_means", c(options, list(of = of, scale = scale)), limits(grid, type = scale)[1:5])
    if (inherits(m, "glmmTMB"))  # after regrid(), a linear model's df are only a lower bound
      keep(formula, "pairwise", c(options, list(of = of, scale = "difference")), limits(pairs(regrid(grid))))
  } else {
    grid <- do.call(emtrends, c(arguments, var = slope, delta.var = 1e-6))
    keep(formula, "marginal_slopes", modifyList(options, list(slope = slope, by = c(by, of))), limits(grid))
  }
  for (adjust in c("tukey", "holm", "none"))
    keep(formula, "pairwise", c(options, list(of = of, adjust = adjust), slope = slope),
      limits(pairs(grid), adjust = adjust, type = if (is.null(slope)) "response" else "link"))
}

tight <- lmerControl(optimizer = "bobyqa", optCtrl = list(rhoend = 1e-10))
linear <- function(formula, weighted = FALSE, types = 2:3) {
  how <<- if (weighted) list(weights = "w") else list(family = "gaussian")
  fit <- function(text) eval(bquote(lmer(.(as.formula(text)), d, weights = .(if (weighted) quote(w)), control = tight)))
  m <- fit(formula)
  # With weights pbkrtest gives more df than there are rows, so it is no reference for them.
  for (ddf in c("Satterthwaite", if (!weighted) "Kenward-Roger")) {
    keep(formula, "coef_table", list(df = tolower(ddf)), coef(summary(m, ddf = ddf)))
    # lmerTest lets a:x contain a only if x is a matrix.
    for (type in types) keep(formula, "anova", list(type = type, df = tolower(ddf)),
      anova(if (type == 2) fit(gsub("\\* ([xz])", "* cbind(\\1)", sub("~ x", "~ cbind(x)", formula))) else m, type = type, ddf = ddf)[3:6])
  }
  m
}
f <- "y ~ a * b + (1 | g) + (1 | h)"; m <- linear(f)
margins(f, m, "a"); margins(f, m, "b", "a", df = "kenward-roger"); margins(f, m, "a", at = list(b = c("b4", "b2")))
L <- rbind(c(0, 1, -1, rep(0, 9)), c(0, 0, 0, 2, 0, 1, rep(0, 6)))
for (ddf in c("Satterthwaite", "Kenward-Roger"))
  keep(f, "test", list(hypothesis = L, rhs = c(0.5, 1), df = tolower(ddf)), contest(m, L, rhs = c(0.5, 1), ddf = ddf)[3:6])
f <- "y ~ a * gap + (1 | g)"; m <- linear(f); margins(f, m, "a"); margins(f, m, "gap"); margins(f, m, "gap", "a")
f <- "y ~ between * a * x + (x | g)"; m <- linear(f)
margins(f, m, "between", "x", list(x = c(1, 4))); margins(f, m, "a", slope = "x", df = "kenward-roger")
f <- "y ~ a * between * b + (1 | g)"; m <- linear(f)
f <- "y ~ x * z + two + b + (x || g)"; m <- linear(f); margins(f, m, "b"); margins(f, m, "z", at = list(z = 1:3), slope = "x")
f <- "y ~ a * poly(x, 2) + (1 | g)"; m <- linear(f); margins(f, m, "a"); margins(f, m, "a", at = list(x = 4.5), slope = "x")
f <- "y ~ 0 + a + x + (1 | g)"; m <- linear(f); margins(f, m, "a")
f <- "y ~ 0 + a * b + (1 | g)"; m <- linear(f, types = NULL); margins(f, m, "b")
f <- "y ~ a / b + (1 | g)"; m <- linear(f, types = NULL); margins(f, m, "a")
f <- "y ~ a + a:x + (1 | g)"; m <- linear(f, types = 3)
f <- "y ~ b + (x | g)"; m <- linear(f)
f <- "y ~ factor(h) + (1 | g)"; m <- linear(f); margins(f, m, "h")
f <- "y ~ a * b + offset(z / 5) + (1 | g)"; m <- linear(f, weighted = TRUE); margins(f, m, "a")
f <- "y ~ a + x + twice + (1 | g)"; m <- linear(f, types = NULL); margins(f, m, "a"); margins(f, m, "a", at = list(x = 1))
f <- "noise ~ between * a + (1 | g) + (1 | h)"; m <- linear(f); stopifnot(isSingular(m)); margins(f, m, "between")
f <- "log(time) ~ a + log(z) + (1 | g)"; m <- linear(f); margins(f, m, "a")

# glmmTMB is the reference for the other families, because it has the exact Laplace approximation and Hessian.
general <- function(formula, name, family) {
  how <<- list(family = name, link = family$link)
  m <- eval(bquote(glmmTMB::glmmTMB(.(as.formula(formula)), d, family = .(family))))
  margins(formula, m, "a"); margins(formula, m, "a", slope = "x")
  joint <- joint_tests(m, at = list(x = c(-1, 1)), data = d)
  joint <- joint[match(c("a", "x", "b", "a:x"), joint[[1]]), ]
  keep(formula, "anova", list(type = 3), cbind(joint$df1, Inf, joint$df1 * joint$F.ratio, joint$p.value))
  deleted <- drop1(m, test = "Chisq")
  keep(formula, "drop1", list(), cbind(deleted$LRT, deleted$Df, deleted[[4]], deleted$AIC - deleted$AIC[1])[-1, ])
}
general("count ~ a * x + b + offset(log(z)) + (1 | g)", "poisson", poisson())
for (link in c("logit", "probit", "cloglog"))
  general("cbind(wins, size - wins) ~ a * x + b + (1 | g)", "binomial", binomial(link))
general("spread ~ a * x + b + (1 | g)", "negative_binomial", glmmTMB::nbinom2())
general("time ~ a * x + b + (1 | g)", "gamma", Gamma("log"))
general("time ~ a * x + b + (1 | g)", "gamma", Gamma("inverse"))
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = I(6), na = "string"), "answers.json")
