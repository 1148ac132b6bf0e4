# Argument: the number of fits on shuffled outcomes. Writes the seconds for one.
fits <- as.integer(commandArgs(TRUE))
read <- function(name) readBin(name, "double", file.size(name) / 8)
y <- read("y")
X <- matrix(read("X"), length(y))
invisible(loadNamespace("dbarts"))
took <- system.time(for (i in seq_len(fits)) {
  dbarts::bart(
    X, sample(y), ntree = 20L, nskip = 250L, ndpost = 1000L, binaryOffset = qnorm(mean(y)),
    usequants = TRUE, keeptrainfits = FALSE, verbose = FALSE
  )$varcount
})
writeBin(took[["elapsed"]] / fits, "out")
