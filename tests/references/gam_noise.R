# Writes gam_noise.json. Run it in this directory: Rscript gam_noise.R
# LakeHuron is from R's datasets package (Brockwell and Davis 1991).
library(mgcv)
set.seed(6)
describe <- function(model, sigma, rho) {
  prediction <- predict(model, se.fit = TRUE)
  list(fitted = c(prediction$fit), se = c(prediction$se.fit), sigma = sigma, rho = rho)
}
fit_gamm <- function(formula, data, correlation) {
  model <- gamm(formula, correlation = correlation, data = data, method = "REML")
  rho <- coef(model$lme$modelStruct$corStruct, unconstrained = FALSE)
  describe(model$gam, model$lme$sigma, unname(rho))
}
fit_bam <- function(formula, data, rho) {
  model <- bam(formula, data = data, rho = rho, AR.start = is_first)
  describe(model, sqrt(model$sig2), rho)
}
lake <- data.frame(year = c(time(LakeHuron)), level = c(LakeHuron), is_first = 1:98 == 1)
lake_formula <- level ~ s(year, bs = "cr", k = 10)

panel <- expand.grid(t = 1:40, unit = 1:4)
panel$is_first <- panel$t == 1
panel$x <- round(runif(160), 4)
noise <- c(replicate(4, arima.sim(list(ar = 0.6), 40, sd = 0.3)))
panel$y <- round(sin(panel$t / 7) + 4 * (panel$x - 0.5)^2 + noise, 4)
gappy <- panel[runif(160) > 0.25, ]
panel_formula <- y ~ s(t, bs = "cr", k = 8) + s(x, bs = "cr", k = 6)

cases <- list(
  data = list(lake = lake[1:2], panel = panel[-3], gappy = gappy[-3]),
  gamm = list(
    lake = fit_gamm(lake_formula, lake, nlme::corAR1(form = ~year)),
    panel = fit_gamm(panel_formula, panel, nlme::corAR1(form = ~ t | unit)),
    gappy = fit_gamm(panel_formula, gappy, nlme::corCAR1(form = ~ t | unit))
  ),
  bam = list(lake = fit_bam(lake_formula, lake, 0.7), panel = fit_bam(panel_formula, panel, 0.6))
)
jsonlite::write_json(cases, "gam_noise.json", digits = I(9), auto_unbox = TRUE, dataframe = "columns")
