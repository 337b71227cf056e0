# Writes glmnet.json. Run it in this directory: Rscript glmnet.R
library(glmnet)
glmnet.control(fdev = 0, devmax = 1, epsnr = 1e-14, mxitnr = 500, pmin = 1e-15)
set.seed(7)
make_data <- function(n, p) {
  x <- round(sweep(matrix(rnorm(n * p), n) + 0.6 * rnorm(n), 2, runif(p, 0.5, 2), "*") + 1, 2)
  offset <- round(runif(n, -0.5, 0.5), 2)
  eta <- drop(scale(x[, 1:3]) %*% c(0.9, -0.7, 0.4)) + offset
  list(
    x = x, offset = offset, w = round(runif(n, 0.5, 2), 1), folds = sample(rep(1:4, length = n)),
    factors = c(0, 2, rep(1, p - 2)), gaussian = round(3 + eta + rnorm(n), 2),
    binomial = rbinom(n, 1, plogis(eta)), poisson = rpois(n, exp(eta))
  )
}
data <- list(tall = make_data(80, 6), wide = make_data(28, 36))
fit_case <- function(shape, family, alpha, options) {
  d <- data[[shape]]
  arguments <- list(
    d$x, d[[family]], family = family, alpha = alpha, lambda = c(0.3, 0.15, 0.07, 0.03),
    foldid = d$folds, standardize = options != "plain", thresh = 1e-22, maxit = 1e7
  )
  if (options == "weighted") {
    arguments <- c(arguments, list(weights = d$w, offset = d$offset, penalty.factor = d$factors))
  }
  fit <- do.call(cv.glmnet, c(arguments, intercept = options != "no intercept"))
  list(
    shape = shape, family = family, alpha = alpha, options = options, lambda = fit$lambda,
    coef = t(as.matrix(coef(fit$glmnet.fit))), score = unname(fit$cvm), se = unname(fit$cvsd),
    lambda_min = fit$lambda.min, lambda_1se = fit$lambda.1se
  )
}
families <- c("gaussian", "binomial", "poisson")
grid <- rbind(
  expand.grid("tall", families, c(1, 0.5, 0), c("plain", "weighted", "no intercept")),
  expand.grid("wide", families, c(1, 0.5, 0), "weighted")
)
cases <- unname(Map(fit_case, paste(grid[[1]]), paste(grid[[2]]), grid[[3]], paste(grid[[4]])))
jsonlite::write_json(list(data = data, cases = cases), "glmnet.json", digits = I(10), auto_unbox = TRUE)
