# Writes answers.json with lme4, glmmTMB and performance. From the folder `tests`:
#   python -c "import catalogue; print(catalogue.table().to_csv(index=False))" | Rscript intervals/make.R
suppressMessages({library(lme4); library(glmmTMB); library(performance)})
d <- read.csv(file("stdin"), stringsAsFactors = TRUE)
d$centred <- d$x - mean(d$x)
d$unit_time <- d$time / mean(d$time)

shares <- function(formula, family = "gaussian", link = NULL, weights = NULL) {
  law <- do.call(switch(family, negative_binomial = "nbinom2", gamma = "Gamma", family), as.list(link))
  call <- list(as.formula(formula), data = quote(d))
  if (!is.null(weights)) call$weights <- as.name(weights)
  if (identical(link, "inverse")) call$start <- list(beta = c(1, 0), theta = -2)
  fit <- if (family == "gaussian") do.call("lmer", call) else do.call("glmmTMB", c(call, list(family = law)))
  r2 <- r2_nakagawa(fit, tolerance = 0)
  both <- icc(fit, tolerance = 0)
  list(
    formula = formula, options = Filter(length, list(family = family, link = link, weights = weights)),
    r_squared = unname(c(r2$R2_marginal, r2$R2_conditional)), icc = c(both$ICC_adjusted, both$ICC_unadjusted)
  )
}

sleep <- sleepstudy[seq_len(180) %% 7 != 0 & !(sleepstudy$Days > 4 & sleepstudy$Subject %in% c(308, 335)), ]
unbalanced <- lmer(Reaction ~ Days + (Days | Subject), sleep)
new <- data.frame(Days = c(0, 4.5, 12), Subject = c(308, 309, 333))
limits <- function(fit) {
  found <- confint(fit, quiet = TRUE)
  unname(found[order(grepl("^[.]sig", rownames(found))), ])
}
predicted <- function(...) lapply(predict(unbalanced, new, se.fit = TRUE, ...), unname)
crossed <- lmer(y ~ x + (1 | room) + (1 | item), d)

answers <- list(
  shares = list(
    shares("y ~ x + f + (1 | room)"),
    shares("y ~ x + z + (x + z | room) + (1 | item)"),
    shares("y ~ x + (1 | school / room)"),
    shares("y ~ x + offset(z / 5) + (x | room)", weights = "w"),
    shares("count ~ x + f + (1 | room)", "poisson"),
    shares("count ~ centred + f + offset(log(exposure)) + (centred | room)", "poisson"),
    shares("count ~ x + (1 | row) + (1 | room)", "poisson"),
    shares("spread ~ centred + f + (centred | room)", "negative_binomial"),
    shares("spread ~ x + offset(log(exposure)) + (1 | room)", "negative_binomial"),
    shares("yes ~ x + f + (1 | room)", "binomial"),
    shares("yes ~ x + f + (1 | room)", "binomial", "probit"),
    shares("yes ~ x + f + (1 | room)", "binomial", "cloglog"),
    shares("cbind(wins, losses) ~ x + (x | room)", "binomial"),
    shares("cbind(wins, losses) ~ x + (1 | room)", "binomial", "probit"),
    shares("cbind(wins, losses) ~ x + (1 | room)", "binomial", "cloglog"),
    shares("time ~ x + f + (1 | room)", "gamma", "log"),
    shares("unit_time ~ x + (1 | room)", "gamma", "inverse")
  ),
  icc_by_group = icc(crossed, by_group = TRUE)$ICC,
  profiles = list(
    unbalanced = limits(unbalanced),
    cbpp = limits(glmer(cbind(incidence, size - incidence) ~ period + (1 | herd), cbpp, binomial,
                        control = glmerControl(tolPwrss = 1e-12))),
    dyestuff2 = limits(lmer(Yield ~ 1 + (1 | Batch), Dyestuff2)),
    penicillin = limits(lmer(diameter ~ 1 + (1 | plate) + (1 | sample), Penicillin))
  ),
  conditional = predicted(),
  population = predicted(re.form = NA),
  wald = unname(confint(glmmTMB(count ~ x + (1 | room) + (1 | item), d, poisson))[, 1:2]),
  regression = lapply(c(conf = "confidence", pred = "prediction"), function(kind) {
    unname(predict(lm(Reaction ~ Days, sleep), new, interval = kind)[, 2:3])
  })
)
jsonlite::write_json(answers, "intervals/answers.json", auto_unbox = TRUE, digits = 8)
