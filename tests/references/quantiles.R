# Writes quantiles.json: run `Rscript quantiles.R` in this directory.
# rqss penalises the total variation of the slope, so its minimiser differs from a cubic spline's.
# It is compared by accuracy. rq gives the exact line, and the spline by linear programs.
library(quantreg)

set.seed(1)
x <- round(sort(runif(150, 0, 10)), 1)
y <- round(sin(x) + 0.3 * rt(150, 4), 3)
w <- round(runif(150, 0.5, 2), 2)
lam <- 0.5
knots <- unique(x)
size <- length(knots)

# The penalty is sum((root %*% g)^2), for the values g at the knots (Green and Silverman 1994).
h <- diff(knots)
q <- diff(diff(diag(size)) / h)
r <- diag((h[-1] + h[-length(h)]) / 3)
r[abs(row(r) - col(r)) == 1] <- rep(h[2:(size - 2)] / 6, each = 2)
root <- solve(t(chol(r)), q)
incidence <- outer(x, knots, "==") + 0

# Approximates each square by absolute values about a grid, which makes the problem linear. The
# grid is then narrowed around the solution. A pair of rows with opposite signs gives abs().
fit_spline <- function(tau) {
  centre <- rep(0, size - 2)
  for (step in 0.5^(0:16)) {
    offsets <- step * (-4:4)
    design <- root[rep(seq_along(centre), length(offsets)), ] * lam * step
    target <- as.vector(outer(centre, offsets, "+")) * lam * step
    linear <- 2 * lam * drop(centre %*% root)  # as a row whose residual is always positive
    g <- rq.fit.br(
      rbind(2 * w * incidence, design, -design, -linear / tau),
      c(2 * w * y, target, -target, 1e4),
      tau
    )$coefficients
    centre <- drop(root %*% g)
  }
  drop(incidence %*% g)
}

fit_level <- function(tau) {
  lambdas <- 2^(-3:3)
  fits <- lapply(lambdas, function(lambda) rqss(y ~ qss(x, lambda = lambda), tau = tau))
  best <- fits[[which.min(sapply(fits, AIC))]]
  list(
    level = tau,
    line = unname(drop(cbind(1, x) %*% coef(rq(y ~ x, tau, weights = w)))),
    spline = fit_spline(tau),
    rqss = as.vector(fitted(best)),
    truth = sin(x) + 0.3 * qt(tau, 4)
  )
}

jsonlite::write_json(
  list(
    version = as.character(packageVersion("quantreg")), x = x, y = y, w = w, lam = lam,
    fits = lapply(c(0.1, 0.5, 0.9), fit_level)
  ),
  "quantiles.json",
  digits = 8, auto_unbox = TRUE
)
