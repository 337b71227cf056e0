# Writes lowess.json. Run it in this directory: Rscript lowess.R
# In each case, reweighting rejects all or nearly all the rows of some windows.
set.seed(1)
fit_case <- function(x, y, row_count) {
  span <- row_count / length(x)
  fitted <- lapply(1:3, function(iter) lowess(x, y, f = span, iter = iter, delta = 0)$y)
  list(x = x, y = y, span = span, fitted = fitted)
}
even <- seq(0, 6, length.out = 301)
uneven <- round(even + runif(301, -0.006, 0.006), 5)
peak <- function(x) round(exp(-((x - 3) / 0.25)^2) + rnorm(301, 0, 0.002), 6)
spike <- round(rnorm(301, 0, 0.1) + 50 * (seq_along(even) == 100), 4)
cases <- list(
  chirp = fit_case(even, sin(even^3 / 10), 9),
  peak = fit_case(even, peak(even), 21),
  uneven = fit_case(uneven, peak(uneven), 14),
  spike = fit_case(even, spike, 8)
)
jsonlite::write_json(cases, "lowess.json", digits = I(15), auto_unbox = TRUE)
