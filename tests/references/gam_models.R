# Writes gam_models.json and gam_data/: 37 models from mgcv's documentation and common practice.
# Run it in this directory: Rscript gam_models.R
#
# The data, as distributed with R and its packages:
#   gamsim1-7    simulated by mgcv::gamSim (Wood), after Gu and Wahba (1991)
#   co2          datasets::CO2; Potvin, Lechowicz and Tardif (1990)
#   chick_weight datasets::ChickWeight; Crowder and Hand (1990)
#   quakes       datasets::quakes; the Harvard PRIM-H project, from John Woodhouse
#   airquality   datasets::airquality; the New York State Department of Conservation and the
#                National Weather Service, in Chambers, Cleveland, Kleiner and Tukey (1983)
#   orthodont    nlme::Orthodont; Potthoff and Roy (1964)
#   quine        MASS::quine; S. Quine, in Aitkin (1978)
#   lake_huron   datasets::LakeHuron; Brockwell and Davis (1991)
# The models G, GS, GI, S and I are those of Pedersen, Miller, Simpson and Ross (2019), PeerJ 7.
suppressMessages(library(mgcv))

# mgcv gives each of the two null-space functions of bs="fs" its own variance, but leaves their
# rotation to rounding error. This fixes them as a level's mean and slope, as in lissom.
original_nat_param <- mgcv:::nat.param
assignInNamespace("nat.param", function(X, S, rank = NULL, type = 0, ...) {
  result <- original_nat_param(X, S, rank = rank, type = type, ...)
  if (type == 1) {
    null <- (result$rank + 1):ncol(X)
    rotation <- qr.Q(qr(colSums(result$X[, null, drop = FALSE])), complete = TRUE)
    result$X[, null] <- result$X[, null] %*% rotation
    result$P[, null] <- result$P[, null] %*% rotation
  }
  result
}, "mgcv")

simulate <- function(example, columns, n = 300, ...) {
  set.seed(example)
  data <- gamSim(example, n = n, verbose = FALSE, ...)
  (if (example == 2) data$data else data)[columns]
}
covariates <- c("y", "x0", "x1", "x2", "x3")
gamsim1 <- within(simulate(1, c(covariates, "f")), {
  trials <- rpois(300, 4)
  successes <- rbinom(300, trials, plogis((f - 8) / 3))
  count <- rpois(300, (trials + 1) * exp(f / 6))
  amount <- rTweedie(exp(f / 5), p = 1.4, phi = 1.2)
  share <- rbeta(300, 12 * plogis((f - 8) / 5), 12 * plogis((8 - f) / 5))
  heavy <- f + 2 * rt(300, 4)
})
datasets <- list(
  gamsim1 = gamsim1[names(gamsim1) != "f"],
  gamsim2 = simulate(2, c("y", "x", "z"), scale = 0.15),
  gamsim3 = simulate(3, c("y", "x1", "x2")),
  gamsim4 = simulate(4, c("y", "x0", "x2", "fac")),
  gamsim5 = simulate(5, covariates, n = 200),
  gamsim6 = simulate(6, c(covariates, "fac")),
  gamsim7 = simulate(7, covariates),
  co2 = CO2[c("uptake", "conc", "Plant")],
  chick_weight = ChickWeight,
  quakes = quakes,
  airquality = airquality,
  orthodont = nlme::Orthodont,
  quine = MASS::quine,
  lake_huron = data.frame(year = 1875:1972, level = c(LakeHuron))
)
for (name in names(datasets)) {
  data <- as.data.frame(lapply(datasets[[name]], function(column) {
    if (!is.factor(column)) return(signif(column, 5))
    sub("^(\\d)", "L\\1", column) # so that the levels are not read as numbers
  }))
  path <- file.path("gam_data", paste0(name, ".csv"))
  write.csv(data, path, row.names = FALSE, quote = FALSE, na = "")
  datasets[[name]] <- read.csv(path, stringsAsFactors = TRUE)
}

models <- list()
# `formula` is mgcv's, and also lissom's unless `spelling` differs. `options` are lissom's.
add_model <- function(name, data, formula, spelling = formula, options = NULL, ...,
                      method = "REML", is_supported = TRUE, fitter = gam) {
  frame <- datasets[[data]]
  fit <- fitter(as.formula(formula), data = frame, method = method, ...)
  rows <- unique(round(seq(1, length(fit$y), length = 30)))
  models[[length(models) + 1]] <<- list(
    name = name, data = data, formula = spelling, options = options, is_supported = is_supported,
    rows = rows - 1, fitted = unname(fitted(fit)[rows]), response_sd = sd(fit$y), df = sum(fit$edf)
  )
}
# lissom's s(x) is bs="cr" with k=20, so mgcv's default must be spelled out.
thin_plate <- function(formula) gsub("s\\((\\w+)(, by=\\w+)?\\)", "s(\\1\\2, bs='tp')", formula)
add_default <- function(name, data, formula, ...) add_model(name, data, formula, thin_plate(formula), ...)

add_default("additive, GCV", "gamsim1", "y ~ s(x0) + s(x1) + s(x2) + s(x3)",
  options = list(method = "gcv"), method = "GCV.Cp")
add_default("selection", "gamsim1", "y ~ s(x0) + s(x1) + s(x2) + s(x3)",
  options = list(select = TRUE), select = TRUE)
add_model("given knots and a fixed df", "gamsim1",
  "y ~ s(x0, bs='cr', k=4, fx=TRUE) + x1 + s(x2, bs='cr', k=7)",
  "y ~ s(x0, bs='cr', k=4, fx=TRUE) + x1 + s(x2, knots=c(0, 0.1, 0.2, 0.3, 0.5, 0.75, 1))",
  knots = list(x2 = c(0, 0.1, 0.2, 0.3, 0.5, 0.75, 1)))
add_default("binomial counts, probit", "gamsim1",
  "cbind(successes, trials - successes) ~ s(x0) + s(x1) + s(x2)",
  options = list(family = "binomial", link = "probit"), family = binomial("probit"),
  fitter = function(formula, data, ...) gam(formula, data = data[data$trials > 0, ], ...))
add_default("Poisson rates", "gamsim1", "count ~ s(x0) + s(x1) + s(x2) + offset(log(trials + 1))",
  options = list(family = "poisson"), family = poisson())
add_default("Tweedie", "gamsim1", "amount ~ s(x0) + s(x1) + s(x2)",
  options = list(family = "tweedie"), family = tw())
add_default("beta", "gamsim1", "share ~ s(x0) + s(x1) + s(x2)",
  options = list(family = "beta"), family = betar())
add_default("Student's t", "gamsim1", "heavy ~ s(x0) + s(x1) + s(x2)",
  options = list(family = "student_t"), family = scat())
add_model("adaptive", "gamsim1", "y ~ s(x2, bs='ad', k=20)", is_supported = FALSE)
add_model("thin plate", "gamsim2", "y ~ s(x, z, k=40)")
add_model("functional ANOVA", "gamsim2", "y ~ ti(x) + ti(z) + ti(x, z, k=c(6, 5))")
add_default("varying coefficient", "gamsim3", "y ~ s(x2, by=x1)")
add_default("smooths by a factor", "gamsim4", "y ~ fac + s(x2, by=fac) + s(x0)")
add_default("parametric terms, ML", "gamsim5", "y ~ x0 + s(x1) + s(x2) + s(x3)",
  options = list(method = "ml"), method = "ML")
add_default("random intercepts", "gamsim6", "y ~ s(x0) + s(x1) + s(x2) + s(fac, bs='re')")
add_model("correlated covariates, selection", "gamsim7",
  "y ~ s(x0, bs='cr', k=10) + s(x2, bs='cr', k=10) + te(x1, x3, k=4)",
  options = list(select = TRUE), select = TRUE)

add_model("G", "co2", "log(uptake) ~ s(log(conc), k=5, bs='tp') + s(Plant, k=12, bs='re')")
add_model("GS", "co2", paste(
  "log(uptake) ~ s(log(conc), k=5, bs='tp', m=2) +",
  "s(log(conc), Plant, k=5, bs='fs', xt='cr', m=2)"
))
add_model("GI", "co2", paste(
  "log(uptake) ~ s(log(conc), k=5, m=2, bs='tp') + s(log(conc), by=Plant, k=5, m=1, bs='tp') +",
  "s(Plant, bs='re', k=12)"
))
add_model("S", "co2", "log(uptake) ~ s(log(conc), Plant, k=5, bs='fs', xt='cr', m=2)")
add_model("I", "co2",
  "log(uptake) ~ s(log(conc), by=Plant, k=5, bs='tp', m=2) + s(Plant, bs='re', k=12)")
add_model("GS of growth curves", "chick_weight",
  "log(weight) ~ s(Time, bs='cr', k=6) + s(Time, Chick, bs='fs', xt='cr', k=5)",
  "log(weight) ~ s(Time, k=6) + fs(Time, Chick)")
add_model("difference smooths, random slopes", "chick_weight",
  paste(
    "weight ~ Diet + s(Time, bs='cr', k=6) + s(Time, by=ordered(Diet), bs='cr', k=6) +",
    "s(Chick, bs='re') + s(Chick, Time, bs='re')"
  ),
  options = list(family = "gamma"), family = Gamma("log"))

add_model("spatial", "quakes", "depth ~ s(long, lat)")
add_model("spatial counts", "quakes", "stations ~ s(long, lat, k=20) + s(mag, bs='cr', k=6) + log10(depth)",
  options = list(family = "quasi_poisson"), family = quasipoisson())
add_model("space by depth", "quakes", "mag ~ te(long, lat, depth, d=c(2, 1), k=c(10, 4))",
  is_supported = FALSE)
add_model("three-way tensor", "airquality", "log(Ozone) ~ te(Solar.R, Wind, Temp, k=3)")
# From its default start, mgcv stops at a local minimum: 483.807 against 483.779.
add_model("test of interaction", "airquality",
  "Ozone ~ s(Wind, bs='cr', k=8) + s(Temp, bs='cr', k=8) + ti(Wind, Temp)",
  options = list(family = "gamma"), family = Gamma("log"), in.out = list(sp = rep(1, 4), scale = 0.2))
add_default("log link", "airquality", "Ozone ~ s(Wind) + s(Temp) + factor(Month)",
  options = list(link = "log"), family = gaussian("log"))

# pcls keeps the unconstrained fit's lam, and has no effective degrees of freedom.
fit_increasing <- function(formula, data, ...) {
  fit <- gam(formula, data = data, ...)
  smooth <- smoothCon(s(Solar.R, bs = "cr", k = 10), fit$model)[[1]]
  constraints <- mono.con(smooth$xp)
  coefficients <- pcls(list(
    X = smooth$X, y = fit$y, w = rep(1, length(fit$y)), p = smooth$xp, S = smooth$S, off = 0,
    sp = fit$sp, C = matrix(0, 0, 0), Ain = constraints$A, bin = constraints$b
  ))
  fit$fitted.values <- c(smooth$X %*% coefficients)
  fit$edf <- NA
  fit
}
add_model("increasing", "airquality", "Ozone ~ s(Solar.R, bs='cr', k=10)",
  "Ozone ~ s(Solar.R, k=10, shape='increasing')", fitter = fit_increasing)

add_model("random slopes", "orthodont",
  "distance ~ age * Sex + s(Subject, bs='re') + s(Subject, age, bs='re')",
  "distance ~ age * Sex + re(Subject) + re(Subject, by=age)")
add_model("reference level, ML", "orthodont",
  "distance ~ I(age^2) + relevel(Sex, ref='Male') + s(Subject, bs='re')",
  "distance ~ I(age^2) + C(Sex, ref='Male') + (1 | Subject)",
  options = list(method = "ml"), method = "ML")
add_model("nested effects", "quine", "Days ~ Eth + Lrn + s(Age, bs='re') + s(Age, Sex, bs='re')",
  "Days ~ Eth + Lrn + re(Age) + re(Age:Sex)",
  options = list(family = "negative_binomial"), family = nb())
add_model("given theta", "quine", "Days ~ Sex / (Age + Eth * Lrn)",
  options = list(family = "negative_binomial", theta = 1.6), family = negbin(1.6))
add_model("overdispersed proportions", "quine",
  "cbind(Days, 200 - Days) ~ Eth + s(Age, Eth, bs='re')",
  options = list(family = "quasi_binomial"), family = quasibinomial())

add_model("trend and cycle", "lake_huron",
  "level ~ s(year, bs='cr', k=10) + s(I(year %% 11), bs='cc', k=6)",
  "level ~ s(year, k=10) + s(year, bs='cc', k=6, period=11)",
  knots = list(`I(year%%11)` = seq(0, 11, length = 6)))
add_model("AR(1) errors", "lake_huron", "level ~ s(year, bs='cr', k=10)",
  options = list(correlation = "ar1", rho = 0.6), rho = 0.6, method = "fREML", fitter = bam)

stopifnot(length(models) == 37)
lines <- sapply(models, jsonlite::toJSON, digits = I(7), auto_unbox = TRUE, na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "gam_models.json")
