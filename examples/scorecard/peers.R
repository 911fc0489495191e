# Reads samples from standard input and writes, for each, a line of every peer's error.
# The argument is the kind of noise, "independent" or "correlated".
# A sample is four lines: x, y, the grid, and the truth on it.
input <- file("stdin")
lines <- lapply(strsplit(readLines(input), " "), as.numeric)
close(input)
spans <- exp(seq(log(0.015), log(0.75), length.out = 12))

errors <- function(first) {
  x <- lines[[first]]
  y <- lines[[first + 1]]
  grid <- lines[[first + 2]]
  error <- function(curve) {
    result <- tryCatch(suppressWarnings(sqrt(mean((curve() - lines[[first + 3]])^2))), error = function(e) Inf)
    if (is.na(result)) Inf else result
  }
  if (commandArgs(trailingOnly = TRUE) == "correlated") {
    return(paste(error(function() {
      fit <- mgcv::gamm(y ~ s(x, k = 30, bs = "cr"), correlation = nlme::corAR1(), method = "REML", data = data.frame(x, y))
      predict(fit$gam, data.frame(x = grid))
    })))
  }
  with_lowess <- function(span) error(function() approx(lowess(x, y, f = span), xout = grid, rule = 2)$y)
  with_loess <- function(span) error(function() {
    predict(loess(y ~ x, span = span, family = "symmetric", surface = "direct", statistics = "none"), data.frame(x = grid))
  })
  with_gam <- error(function() {
    predict(mgcv::gam(y ~ s(x, k = 30, bs = "cr"), family = mgcv::scat(), method = "REML"), data.frame(x = grid))
  })
  paste(with_lowess(2 / 3), with_loess(0.75), min(sapply(spans, with_lowess)), min(sapply(spans, with_loess)), with_gam)
}
writeLines(unlist(parallel::mclapply(seq(1, length(lines), by = 4), errors, mc.cores = if (.Platform$OS.type == "unix") 2 else 1)))
