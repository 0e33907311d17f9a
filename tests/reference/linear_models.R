# Remakes the linear_*.tsv.gz files beside it: Rscript tests/reference/linear_models.R
#
# The inputs are made up here. The expected values are the output of limma 3.54 and edgeR 3.40.
suppressMessages({library(limma); library(edgeR)})
set.seed(1)
n <- 18; p <- 200
samples <- data.frame(
  case = rep(c(FALSE, TRUE), 9), group = rep(c("A", "B", "C"), each = 6), batch = rep(c("x", "y", "y"), 6),
  age = round(rnorm(n, 50, 10)), pair = rep(paste0("p", 1:9), each = 2),
  patient = paste0("s", c(1, 2, 1, 2, 1, 3, 4, 3, 4, 5, 6, 5, 7, 5, 7, 8, 7, 8)), row.names = paste0("s", 1:n)
)
level <- runif(p, 3, 12)
shared <- matrix(rnorm(p * 8), p)[, factor(samples$patient)]
noise <- (matrix(rnorm(p * n), p) + 0.8 * shared) * sqrt(5 / rchisq(p, 5)) * 2 / level
signal <- outer(rnorm(p) * (1:p <= 20), samples$case) + outer(rnorm(p) * (1:p %% 9 == 0), samples$group == "B")
logs <- round(level + noise + signal, 3)
gaps <- replace(logs, sample(length(logs), 300), NA)
gaps[1, samples$case] <- NA
gaps[2, -(1:2)] <- NA; gaps[2, 1:2] <- logs[2, 1:2]
gaps[3, samples$batch == "x"] <- NA
even <- round(8 + matrix(rnorm(p * n), p) / 2, 3)
even <- round(8 + (even - rowMeans(even)) / apply(even, 1, sd), 3)
means <- outer(exp(rnorm(p, 4, 2)), exp(rnorm(n, 0, 0.4))) * 2^(signal + shared / 5)
counts <- matrix(rnbinom(p * n, mu = means, size = 10), p)

results <- list()
keep <- function(name, fit, coef, trend = FALSE, genes = 1:p) {
  table <- topTable(eBayes(fit, trend = trend), coef, Inf, sort.by = "none", confint = length(coef) == 1)
  one <- length(coef) == 1
  results[[name]] <<- data.frame(
    case = name, gene = genes - 1, log2fc = if (one) table$logFC else NA, ci_low = if (one) table$CI.L else NA,
    ci_high = if (one) table$CI.R else NA, mean = table$AveExpr, statistic = if (one) table$t else table$F,
    pvalue = table$P.Value, qvalue = table$adj.P.Val
  )
}
design <- function(formula) model.matrix(formula, samples)
fit <- function(values, formula, ...) suppressWarnings(lmFit(values, design(formula), ...))
repeated <- function(values, formula) {
  rho <- suppressWarnings(duplicateCorrelation(values, design(formula), block = samples$patient))$consensus
  fit(values, formula, block = samples$patient, correlation = rho)
}
keep("plain", fit(logs, ~case), 2)
keep("equal_variances", fit(even, ~case), 2)
keep("covariates", fit(logs, ~ case + batch + age), 2)
keep("paired", fit(logs, ~ case + pair), 2)
keep("contrast", contrasts.fit(fit(logs, ~ 0 + group + age), c(-1, 0.5, 0.5, 0)), 1)
keep("f_test", fit(logs, ~ group + age), 2:3)
keep("interaction", fit(logs, ~ case * batch), 4)
keep("interaction_f", fit(logs, ~ case * group), 5:6)
keep("slope", fit(logs, ~ age + batch), 2)
keep("one_sample", fit(logs, ~1), 1)
keep("missing", fit(gaps, ~ batch + case), 3)
keep("missing_paired", fit(gaps, ~ pair + case), 10)
keep("trend", fit(logs, ~case), 2, trend = TRUE)
beyond <- topTreat(treat(fit(logs, ~ case + age), lfc = 0.4), 2, number = Inf, sort.by = "none")
results$treat <- transform(results$plain, case = "treat", pvalue = beyond$P.Value, qvalue = beyond$adj.P.Val)
results$treat[3:7] <- NA; results$treat$log2fc <- beyond$logFC
keep("repeated", repeated(logs, ~case), 2)
keep("repeated_missing", repeated(gaps[-(1:3), ], ~case), 2, genes = 4:p)

expressed <- filterByExpr(counts, group = samples$case)
libraries <- calcNormFactors(DGEList(counts[expressed, ]))
weighted <- function(formula) voom(libraries, design(formula))
keep("voom", fit(weighted(~ case + batch), ~ case + batch), 2, genes = which(expressed))
keep("voom_paired", fit(weighted(~ case + pair), ~ case + pair), 2, genes = which(expressed))
keep("voom_repeated", repeated(weighted(~case), ~case), 2, genes = which(expressed))
samples$tmm <- libraries$samples$norm.factors

corrected <- suppressWarnings(removeBatchEffect(gaps[4:23, ], samples$group, samples$batch, design = design(~case)))
save <- function(table, name) {
  table <- as.data.frame(lapply(table, function(x) if (is.double(x)) signif(x, 10) else x))
  write.table(table, gzfile(paste0("tests/reference/linear_", name, ".tsv.gz")), sep = "\t", quote = FALSE, row.names = FALSE)
}
save(samples, "samples")
save(data.frame(logs = c(logs), gaps = c(gaps), even = c(even), counts = c(counts)), "values")
save(data.frame(corrected = c(corrected)), "corrected")
save(do.call(rbind, results), "expected")
