# Remake tests/reference/limma_quantiles.tsv: Rscript data_recipes/limma_reference.R
#
# The inputs are made up here. The expected values are those of limma 3.54's normalizeQuantiles
# (Debian's r-bioc-limma); only its output is stored.
library(limma)
set.seed(1)
draw <- function(genes, samples) matrix(rexp(genes * samples) * 10 - 3, genes)
with_gaps <- function(x, count) replace(x, sample(length(x), count), NA)
nearly_empty <- draw(9, 3)
nearly_empty[3:9, 2] <- NA
cases <- list(
  plain = draw(12, 4),
  ties = round(draw(30, 5) / 4),
  constant_sample = cbind(draw(8, 2), 5),
  missing = with_gaps(draw(25, 4), 15),
  ties_and_missing = with_gaps(round(draw(40, 5) / 5), 35),
  two_values = nearly_empty
)
rows <- lapply(names(cases), function(name) {
  x <- cases[[name]]
  data.frame(
    case = name, sample = as.vector(col(x)), gene = as.vector(row(x)),
    input = sprintf("%.17g", x), limma = sprintf("%.17g", normalizeQuantiles(x))
  )
})
write.table(do.call(rbind, rows), "tests/reference/limma_quantiles.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
