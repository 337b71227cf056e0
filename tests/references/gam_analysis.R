# Writes gam_analysis.json: what mgcv computes after fits to gams.csv.
# Run it in this directory: Rscript gam_analysis.R
suppressMessages(library(mgcv))
d <- read.csv("gams.csv", stringsAsFactors = TRUE)
rows <- 1:12
grid <- data.frame(x = seq(0.05, 0.95, length = 7), u = 1, z = 0, site = "a")
cases <- list(
  list("gaussian", "gaussian", gaussian(), TRUE),
  list("share", "binomial", binomial(), TRUE),
  list("poisson", "poisson", poisson(), FALSE),
  list("gamma", "gamma", Gamma("log"), FALSE),
  list("negative_binomial", "negative_binomial", nb(), FALSE)
)
fit_case <- function(case, right_side) {
  d$weight <- if (case[[4]]) d$w else 1
  gam(as.formula(paste(case[[1]], "~", right_side)), case[[3]], d, weights = weight, method = "REML")
}
apply_contrast <- function(fit, matrix) {
  list(effect = drop(matrix %*% coef(fit)), se = sqrt(rowSums(matrix %*% fit$Vp * matrix)))
}
fits <- lapply(cases, function(case) {
  fit <- fit_case(case, "g + z + s(x, bs='cr', k=8, by=g) + s(site, bs='re')")
  build_matrix <- function(level, shift = 0) {
    predict(fit, transform(grid, g = level, x = x + shift), type = "lpmatrix")
  }
  population <- predict(fit, d[rows, ], exclude = "s(site)", se.fit = TRUE)
  scale_free_sp <- fit$sp[["s(site)"]] / fit$smooth[[4]]$S.scale
  list(
    response = case[[1]], family = case[[2]], weighted = case[[4]],
    deviance = residuals(fit, "deviance")[rows], pearson = residuals(fit, "pearson")[rows],
    leverage = fit$hat[rows],
    population = list(effect = as.vector(population$fit), se = as.vector(population$se.fit)),
    difference = apply_contrast(fit, build_matrix("b") - build_matrix("c")),
    slope = apply_contrast(fit, (build_matrix("b", 1e-5) - build_matrix("b", -1e-5)) / 2e-5),
    site_sd = sqrt(fit$sig2 / scale_free_sp),
    coefficients = unname(summary(fit)$p.table)
  )
})
fit <- fit_case(cases[[1]], "g + s(x, bs='cr', k=8) + s(u, bs='cr', k=8) + te(z, I(x + noise), k=4)")
measures <- concurvity(fit)[, -1]
jsonlite::write_json(
  list(
    fits = fits, grid = grid$x,
    concurvity = list(worst = measures["worst", ], observed = measures["observed", ])
  ),
  "gam_analysis.json", auto_unbox = TRUE, digits = I(8)
)
