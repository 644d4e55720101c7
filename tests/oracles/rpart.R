# Each line of standard input names a CSV file, whose columns include weight and target, and then
# rpart's split rule, maxdepth and cp. For each, this prints a line with the leaf of each row.
library(rpart)

for (line in readLines("stdin")) {
    job <- strsplit(line, "\t")[[1]]
    table <- read.csv(job[1], stringsAsFactors = TRUE)
    weights <- table$weight
    table$weight <- NULL
    control <- rpart.control(
        maxdepth = as.numeric(job[3]), cp = as.numeric(job[4]), minbucket = 1, minsplit = 2,
        xval = 0, maxcompete = 0, maxsurrogate = 0
    )
    tree <- if (job[2] == "anova") {
        rpart(target ~ ., table, weights, method = "anova", control = control)
    } else {
        rpart(target ~ ., table, weights, parms = list(split = job[2]), control = control)
    }
    cat(tree$where, "\n")
}
