# Arguments: trees, burn-in, draws, intervals. Writes the seconds that BART::surv.bart takes.
sizes <- as.integer(commandArgs(TRUE))
read <- function(name) readBin(name, "double", file.size(name) / 8)
time <- read("time")
event <- read("event")
X <- matrix(read("X"), length(time))
suppressMessages(library(BART))
sink(nullfile())
fitting <- system.time(
  surv.bart(
    x.train = X, times = time, delta = event, K = sizes[4], ntree = sizes[1], nskip = sizes[2],
    ndpost = sizes[3], keepevery = 1L
  )
)
writeBin(fitting[["elapsed"]], "out")
