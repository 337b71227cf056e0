# Writes families.json: mgcv's fits in the families and under the links that are not GLM defaults.
# Run `Rscript families.R` in this directory.
library(mgcv)
library(jsonlite)

set.seed(1)
n <- 300
x <- round(runif(n), 3)
z <- round(runif(n), 3)
f <- sin(5 * x) + 0.6 * cos(4 * z)
w <- sample(1:3, n, replace = TRUE)
trials <- 5 * w
p <- plogis(f - 0.5)
data <- signif(data.frame(
  x, z, w, trials,
  count = rnbinom(n, mu = exp(2.5 + 0.5 * f), size = 6),
  proportion = rbinom(n, trials, rbeta(n, 9 * p, 9 * (1 - p))) / trials,
  fraction = rbeta(n, 12 * p, 12 * (1 - p)),
  amount = rTweedie(exp(f), p = 1.35, phi = 0.9),
  positive = rgamma(n, 8, 8 / exp(1 + 0.5 * f)),
  heavy = 5 + f + 0.3 * rt(n, 4)
), 6)
data$proportion <- round(data$proportion * trials) / trials

# Each case is: lissom's family, link and theta; the response; the weights; mgcv's family.
cases <- list(
  list("quasi_poisson", "log", NULL, "count", "w", quasipoisson()),
  list("quasi_poisson", "sqrt", NULL, "count", NULL, quasipoisson("sqrt")),
  list("quasi_binomial", "logit", NULL, "proportion", "trials", quasibinomial()),
  list("tweedie", "log", NULL, "amount", NULL, tw()),
  list("tweedie", "log", 1.6, "amount", NULL, Tweedie(1.6, "log")),
  list("tweedie", "sqrt", NULL, "positive", NULL, tw(link = "sqrt")),
  list("beta", "logit", NULL, "fraction", NULL, betar()),
  list("beta", "probit", NULL, "fraction", "w", betar(link = "probit")),
  list("beta", "logit", 8, "fraction", NULL, betar(8)),
  list("student_t", "identity", NULL, "heavy", NULL, scat()),
  list("student_t", "log", NULL, "heavy", "w", scat(link = "log")),
  list("gaussian", "log", NULL, "positive", "w", gaussian("log")),
  list("gaussian", "inverse", NULL, "heavy", NULL, gaussian("inverse")),
  list("binomial", "probit", NULL, "proportion", "trials", binomial("probit")),
  list("binomial", "cloglog", NULL, "proportion", "trials", binomial("cloglog")),
  list("poisson", "identity", NULL, "count", NULL, poisson("identity")),
  list("gamma", "inverse", NULL, "positive", NULL, Gamma()),
  list("gamma", "identity", NULL, "positive", NULL, Gamma("identity")),
  list("negative_binomial", "sqrt", NULL, "count", NULL, nb(link = "sqrt")),
  list("negative_binomial", "log", 3, "count", NULL, nb(3))
)
formulas <- list(
  linear = "~ poly(x, 3)",
  curve = "~ s(x, bs = 'cr', k = 8)",
  additive = "~ s(x, bs = 'cr', k = 8) + s(z, bs = 'cr', k = 8)"
)
knots <- list(x = seq(min(x), max(x), length.out = 8), z = seq(min(z), max(z), length.out = 8))
rows <- 1:12
control <- gam.control(epsilon = 1e-11, newton = list(conv.tol = 1e-9), scale.est = "pearson")

fit_case <- function(case) {
  data$weight <- if (is.null(case[[5]])) 1 else data[[case[[5]]]]
  fit_formula <- function(formula) {
    formula <- as.formula(paste(case[[4]], formula))
    fit <- gam(formula, case[[6]], data, weight, method = "REML", knots = knots, control = control)
    list(
      fitted = fitted(fit)[rows], se = as.vector(predict(fit, se.fit = TRUE)$se.fit[rows]),
      df = sum(fit$edf), scale = fit$sig2, deviance = fit$deviance,
      theta = if (is.null(fit$family$getTheta)) list() else as.list(fit$family$getTheta(TRUE))
    )
  }
  options <- list(family = case[[1]], link = case[[2]], theta = case[[3]], weights = case[[5]])
  list(options = options, y = case[[4]], fits = lapply(formulas, fit_formula))
}
result <- list(data = as.list(data), knots = knots, cases = lapply(cases, fit_case))
write_json(result, "families.json", digits = I(8), auto_unbox = TRUE, null = "null")
