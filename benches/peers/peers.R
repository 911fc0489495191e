# Times one peer on the files in the working folder, and writes: seconds, peak bytes, the answer.
arguments <- commandArgs(TRUE)
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y")
x <- read("x")
width <- length(x) / length(y)
as_frame <- function(values) as.data.frame(matrix(values, ncol = width, byrow = TRUE))
blur <- as.numeric(arguments[2])
binned <- function(blur, degree = 0) KernSmooth::locpoly(x, y, degree = degree, bandwidth = blur, gridsize = 1000)

job <- switch(arguments[1],
  lowess = function() lowess(x, y, f = 0.04)$y,
  command = {
    write.csv(data.frame(x, y), "in.csv", row.names = FALSE)
    function() {
      rows <- read.csv("in.csv")
      rows$fitted[order(rows$x)] <- lowess(rows$x, rows$y, f = 0.04)$y
      rows$residual <- rows$y - rows$fitted
      write.csv(rows, "out.csv", row.names = FALSE)
      rows$fitted
    }
  },
  dpill = function() KernSmooth::dpill(x, y),
  locpoly = function() binned(blur)$y,
  locpoly_approx = function() approx(binned(blur), xout = x)$y,
  loess = {
    rows <- cbind(as_frame(x), y = y)
    # The exact trace takes time quadratic in the rows, and the fit does not need it.
    function() fitted(loess(y ~ V1 + V2, rows, family = "symmetric", control = loess.control(trace.hat = "approximate")))
  },
  np = {
    suppressMessages(library(np))
    options(np.tree = TRUE, np.messages = FALSE)
    rows <- as_frame(x)
    queries <- as_frame(read("queries"))
    function() fitted(npreg(bws = rep(blur / sqrt(5), width), txdat = rows, tydat = y, exdat = queries, ckertype = "epanechnikov"))
  }
)

before <- sum(gc(reset = TRUE)[, 2])
answer <- job()
peak <- (sum(gc()[, 6]) - before) * 2^20
if (arguments[1] == "dpill") answer <- binned(answer, degree = 1)$y
times <- c()
while (length(times) < 200 && sum(times) < (if (length(times) < 3) 3 else 1)) {
  start <- Sys.time()
  job()
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
}
writeBin(c(min(times), peak, as.numeric(answer)), "result")
