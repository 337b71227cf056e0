# Writes shapes.json. Run it in this directory: Rscript shapes.R
# scam (Pya and Wood 2015) has another basis and penalty, so its fits are similar, not equal.
library(scam)
set.seed(5)
n <- 200
x <- round(sort(runif(n)), 4)
z <- round(runif(n), 4)
truths <- list(
  mpi = 2 * plogis(20 * (x - 0.5)), mpd = 2 * exp(-6 * x), cx = 4 * pmax(abs(x - 0.5), 0.2),
  cv = -6 * (x - 0.4)^2, micv = 2 * x / (x + 0.1)
)
draw_response <- function(family, eta) {
  switch(family,
    gaussian = round(eta + 0.3 * rnorm(n), 4),
    poisson = rpois(n, exp(1 + eta)),
    binomial = rbinom(n, 1, plogis(2 * (eta - mean(eta))))
  )
}
fit_case <- function(basis, family = "gaussian", is_additive = FALSE) {
  eta <- truths[[basis]] + is_additive * 0.5 * sin(6 * z)
  y <- draw_response(family, eta)
  formula <- y ~ s(x, bs = basis, k = 15)
  if (is_additive) formula <- y ~ s(x, bs = basis, k = 15) + s(z, bs = "cr")
  model <- scam(formula, family = family, data = data.frame(x, z, y))
  truth <- switch(family, gaussian = eta, poisson = 1 + eta, binomial = 2 * (eta - mean(eta)))
  list(y = y, truth = truth, eta = c(predict(model)))
}
cases <- list(
  x = x, z = z, curves = sapply(names(truths), fit_case, simplify = FALSE),
  additive = sapply(
    c("gaussian", "poisson", "binomial"), fit_case, basis = "mpi", is_additive = TRUE,
    simplify = FALSE
  )
)
jsonlite::write_json(cases, "shapes.json", digits = 4, auto_unbox = TRUE)
