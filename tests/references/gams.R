# Writes gams.json and gams.csv: simulated data, and mgcv's fits to them.
# Run it in this directory: Rscript gams.R
suppressMessages(library(mgcv))
set.seed(2)
n <- 500
d <- data.frame(
  x = runif(n), z = rnorm(n), u = rlnorm(n), noise = runif(n), hour = runif(n, 0, 48),
  few = sample(1:7, n, TRUE), w = sample(1:5, n, TRUE), shift = rnorm(n, 0, 0.3)
)
d$twin <- d$x + rnorm(n, 0, 0.01)
d[] <- lapply(d, round, 3)
d$g <- factor(sample(c("a", "b", "c"), n, TRUE))
d$site <- factor(sample(letters[1:12], n, TRUE))
eta <- with(d, 0.5 * sin(6 * x) + 0.15 * z + 0.2 * cos(2 * pi * hour / 24) + 0.2 * (g == "b") * x +
  rnorm(12, 0, 0.15)[site] + 0.3 * x * tanh(z) + 0.1 * log(u))
d$gaussian <- round(rnorm(n, eta, 0.7), 3)
d$binomial <- rbinom(n, 1, plogis(2 * eta))
d$share <- rbinom(n, d$w, plogis(eta)) / d$w
d$poisson <- rpois(n, exp(0.5 + eta + d$shift))
d$gamma <- round(rgamma(n, 2, 2 / exp(eta)), 4) + 1e-4
d$negative_binomial <- rnbinom(n, mu = exp(1 + eta + d$shift), size = 3)
write.csv(d, "gams.csv", row.names = FALSE, quote = FALSE)

# The right side of each formula for lissom, and for mgcv.
right_sides <- list(
  c("s(x) + s(z) + s(noise)", "s(x, bs='cr', k=20) + s(z, bs='cr', k=20) + s(noise, bs='cr', k=20)"),
  c("s(x, k=8) + s(hour, k=8, period=24) + g", "s(x, bs='cr', k=8) + s(hour, bs='cc', k=8) + g"),
  c("te(x, z) + s(few)", "te(x, z, k=5) + s(few, bs='cr', k=7)"),
  c("s(x, k=8, by=g) + z", "s(x, bs='cr', k=8, by=g) + z + g"),
  c("s(x, k=10) + s(x, k=6, by=z) + re(site)", "s(x, bs='cr', k=10) + s(x, bs='cr', k=6, by=z) + s(site, bs='re')"),
  c("s(x, k=10) + s(twin, k=10) + s(u, k=10)", "s(x, bs='cr', k=10) + s(twin, bs='cr', k=10) + s(u, bs='cr', k=10)"),
  c("s(x, k=10) + g * z + poly(noise, 2) + ns(u, df=2)", "s(x, bs='cr', k=10) + g * z + poly(noise, 2) + splines::ns(u, df=2)"),
  c("re(site) + re(g) + bs(x, df=5) + cut(z, [0])", "s(site, bs='re') + s(g, bs='re') + splines::bs(x, df=5) + I(z >= 0)")
)
cases <- list(
  list("gaussian", "gaussian", gaussian(), FALSE, FALSE, c("REML", "GCV.Cp")),
  list("gaussian", "gaussian", gaussian(), TRUE, TRUE, "REML"),
  list("binomial", "binomial", binomial(), FALSE, FALSE, c("REML", "GCV.Cp")),
  list("share", "binomial", binomial(), TRUE, FALSE, "REML"),
  list("poisson", "poisson", poisson(), FALSE, TRUE, c("REML", "GCV.Cp")),
  list("gamma", "gamma", Gamma("log"), FALSE, FALSE, c("REML", "GCV.Cp")),
  list("negative_binomial", "negative_binomial", NULL, FALSE, TRUE, "REML")
)
stored_rows <- 1:12
fits <- list()
for (case in cases) for (method in case[[6]]) for (side in right_sides) {
  d$weight <- if (case[[4]]) d$w else 1
  formula <- as.formula(paste(case[[1]], "~", side[2], if (case[[5]]) "+ offset(shift)"))
  fit <- suppressWarnings(gam(
    formula, if (is.null(case[[3]])) nb() else case[[3]], transform(d, hour = hour %% 24),
    weights = weight, method = method, knots = list(hour = seq(0, 24, length = 8)),
    control = gam.control(newton = list(conv.tol = 1e-9))
  ))
  smooths <- summary(fit)$s.table
  link <- predict(fit, se.fit = TRUE)
  fits[[length(fits) + 1]] <- list(
    formula = paste(case[[1]], "~", side[1]), family = case[[2]], weighted = case[[4]],
    offset = case[[5]], method = if (method == "REML") "reml" else "gcv",
    fitted = unname(fitted(fit)[stored_rows]), se = unname(link$se.fit[stored_rows]),
    edf = I(unname(smooths[, "edf"])), p_value = I(unname(smooths[, "p-value"])),
    score = unname(fit$gcv.ubre), scale = fit$sig2, aic = AIC(fit),
    theta = if (is.null(case[[3]])) fit$family$getTheta(TRUE) else NA
  )
}
lines <- sapply(fits, jsonlite::toJSON, digits = I(8), auto_unbox = TRUE, na = "null")
writeLines(c("[", paste(lines, collapse = ",\n"), "]"), "gams.json")
