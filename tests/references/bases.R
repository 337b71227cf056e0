# Writes bases.json. Run it in this directory: Rscript bases.R
library(splines)
set.seed(1)
x <- round(rlnorm(24), 3)
tied <- pmin(0:19, 10)
drop_attributes <- function(m) matrix(as.numeric(m), nrow(m))
matrices <- suppressWarnings(list(
  poly = drop_attributes(poly(x, 5)),
  bs_df = drop_attributes(bs(x, df = 7)),
  bs_knots = drop_attributes(bs(x, knots = c(0.5, 1, 1, 2), degree = 2, intercept = TRUE)),
  bs_tied = drop_attributes(bs(tied, df = 8, intercept = TRUE)),
  ns_df = drop_attributes(ns(x, df = 5)),
  ns_line = drop_attributes(ns(x, df = 1)),
  ns_knots = drop_attributes(ns(x, knots = c(0.7, 1.5), intercept = TRUE)),
  ns_boundary = drop_attributes(ns(x, df = 3, Boundary.knots = c(0.4, 3)))
))

n <- 120
d <- data.frame(t = round(runif(n), 3), w = sample(1:6, n, TRUE), offset = round(rnorm(n, 0, 0.3), 3))
eta <- 1 + sin(5 * d$t) + d$offset
d$gaussian <- round(rnorm(n, eta), 3)
d$binomial <- rbinom(n, d$w, plogis(eta - 1)) / d$w
d$poisson <- rpois(n, exp(eta))
d$gamma <- round(rgamma(n, 3, 3 / exp(eta)), 3)
d$negative_binomial <- rnbinom(n, mu = exp(eta), size = 2)
families <- list(gaussian = gaussian(), binomial = binomial(), poisson = poisson(), gamma = Gamma("log"))
fits <- sapply(c(names(families), "negative_binomial"), simplify = FALSE, function(name) {
  formula <- as.formula(paste(name, "~ ns(t, df = 4) + offset(offset)"))
  control <- glm.control(1e-14, 100)
  fit <- if (name %in% names(families)) {
    glm(formula, families[[name]], d, weights = w, control = control)
  } else {
    suppressWarnings(MASS::glm.nb(formula, d, weights = w, control = control))
  }
  list(
    coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), deviance = deviance(fit),
    null_deviance = fit$null.deviance, aic = AIC(fit), theta = fit$theta,
    leverage = unname(hatvalues(fit))
  )
})
jsonlite::write_json(
  list(x = x, matrices = matrices, data = as.list(d), fits = fits), "bases.json",
  digits = I(17), auto_unbox = TRUE, null = "null"
)
