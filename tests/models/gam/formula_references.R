# Writes formula_references.json: mgcv's fits for test_formula_semantics.py.
# Run it in this directory: Rscript formula_references.R
suppressMessages(library(mgcv))
data <- read.csv("../references/gams.csv", stringsAsFactors = TRUE)
data$dose <- ordered(data$g, c("c", "a", "b"))
formulas <- list(
  "s(x, k=8) + s(x, k=6, by=dose)" =
    gaussian ~ dose + s(x, bs = "cr", k = 8) + s(x, bs = "cr", k = 6, by = dose),
  "x + s(x, k=6, by=dose)" = gaussian ~ x + dose + s(x, bs = "cr", k = 6, by = dose),
  "x * z + te(x, z, k=4, by=dose)" =
    gaussian ~ dose + x * z + te(x, z, k = 4, by = dose),
  "s(x, k=6, by=g) + re(g)" = gaussian ~ s(x, bs = "cr", k = 6, by = g) + s(g, bs = "re"),
  "s(x, k=8) + re(site)" = gaussian ~ s(x, bs = "cr", k = 8) + s(site, bs = "re")
)
references <- lapply(formulas, function(formula) {
  fit <- gam(formula, data = data, method = "REML")
  prediction <- predict(fit, data[1:8, ], se.fit = TRUE)
  list(df = sum(fit$edf), fitted = c(prediction$fit), se = c(prediction$se.fit))
})

# For an unseen site: the prediction without the random effect, plus that effect's variance.
fit <- gam(formulas[["s(x, k=8) + re(site)"]], data = data, method = "REML")
prediction <- predict(fit, data[1:8, ], se.fit = TRUE, exclude = "s(site)")
site_variance <- fit$sig2 / fit$sp[["s(site)"]] * fit$smooth[[2]]$S.scale
references$unseen_site <- list(
  fitted = c(prediction$fit), se = sqrt(c(prediction$se.fit)^2 + site_variance)
)
jsonlite::write_json(
  references, "formula_references.json", digits = 7, auto_unbox = TRUE, pretty = TRUE
)
