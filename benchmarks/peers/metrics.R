# Arguments: the job, and the number of replicates (0 for one estimate with its error).
# Writes the seconds for one replicate or estimate.
job <- commandArgs(TRUE)[1]
replicates <- as.integer(commandArgs(TRUE)[2])
for (name in c("time", "event", "score")) assign(name, readBin(name, "double", file.size(name) / 8))
suppressMessages(library(if (job == "auc") "pROC" else "survival", character.only = TRUE))
measure <- function(rows) {
  if (job == "auc") return(ci.auc(roc(event[rows], score[rows], direction = "<", quiet = TRUE)))
  concordancefit(Surv(time[rows], event[rows]), score[rows], reverse = TRUE, std.err = !replicates)
}
invisible(measure(1:500))
rounds <- max(1, 1e5 %/% length(time), replicates)
took <- system.time(for (i in seq_len(rounds)) {
  measure(if (replicates) sample.int(length(time), replace = TRUE) else seq_along(time))
})
writeBin(took[["elapsed"]] / rounds, "out")
