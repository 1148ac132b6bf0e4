# Arguments: trees, burn-in, draws, chains. Writes the seconds to fit and to predict, then the
# fresh rows' latent draws.
sizes <- as.integer(commandArgs(TRUE))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y")
X <- matrix(read("X"), length(y))
fresh <- matrix(read("fresh"), ncol = ncol(X))
offset <- qnorm(mean(y))
invisible(loadNamespace("dbarts"))
fitting <- system.time(
  fit <- dbarts::bart(
    X, y, ntree = sizes[1], nskip = sizes[2], ndpost = sizes[3], nchain = sizes[4], nthread = 1L,
    binaryOffset = offset, usequants = TRUE, keeptrees = TRUE, keeptrainfits = FALSE,
    verbose = FALSE, seed = 1L
  )
)
predicting <- system.time(draws <- predict(fit, fresh, type = "bart", combineChains = FALSE))
if (sizes[4] > 1) draws <- aperm(draws, c(2, 1, 3))
writeBin(c(fitting[["elapsed"]], predicting[["elapsed"]], draws + offset), "out")
