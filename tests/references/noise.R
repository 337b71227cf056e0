# Writes noise.json. Run it in this directory: Rscript noise.R
# With a knot at every x, mgcv's "cr" and "cc" smooths are the natural and periodic splines.
library(mgcv)
set.seed(4)
n <- 60
fit_ar1 <- function(x) {
  lag <- x / median(diff(x))
  noise <- drop(t(chol(0.6^abs(outer(lag, lag, "-")))) %*% rnorm(n))
  y <- round(2 * sin(x / 10) + 0.3 * noise, 4)
  model <- gamm(
    y ~ s(x, bs = "cr", k = n), correlation = nlme::corCAR1(0.5, form = ~lag),
    data = data.frame(x, y, lag), method = "REML"
  )
  prediction <- predict(model$gam, se.fit = TRUE)
  list(
    x = x, y = y, fitted = c(prediction$fit), se = c(prediction$se.fit), sigma = model$lme$sigma,
    rho = unname(coef(model$lme$modelStruct$corStruct, unconstrained = FALSE))
  )
}
fit_periodic <- function(x) {
  y <- round(sin(2 * pi * x / 61) + 0.3 * rnorm(n), 4)
  model <- gam(y ~ s(x, bs = "cc", k = n + 1), knots = list(x = c(x, x[1] + 61)), method = "REML")
  list(x = x, y = y, fitted = fitted(model), df = sum(model$edf))
}
uneven <- round(1:n + runif(n, -0.4, 0.4), 3)
cases <- list(even = fit_ar1(1:n), uneven = fit_ar1(uneven), periodic = fit_periodic(uneven))
jsonlite::write_json(cases, "noise.json", digits = I(8), auto_unbox = TRUE)
