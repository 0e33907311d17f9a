# Writes the inputs and metafor's results that tests/numerics/test_meta.py compares with.
# Run from the repository's root: Rscript data_recipes/metafor_reference.R
suppressMessages(library(metafor))
set.seed(1)
cases <- c(4, 12, 30, 9, 150); controls <- c(4, 20, 25, 60, 110); n <- cases + controls
results <- NULL
for (gene in 1:40) {
  true <- rnorm(5, rnorm(1), c(0, 0.2, 1)[gene %% 3 + 1])
  t <- round(rt(5, n - 2, true * sqrt(cases * controls / n)), 4)
  t[sample(5, gene %% 4)] <- NA
  for (measure in c("SMD", "ZCOR")) {
    each <- if (measure == "SMD") escalc("SMD", ti = t, n1i = cases, n2i = controls) else
      escalc("ZCOR", ri = t / sqrt(t^2 + n - 2), ni = n)
    fit <- suppressWarnings(rma(yi, vi, data = each, method = "DL"))
    results <- rbind(results, data.frame(
      measure, t = rbind(t), yi = rbind(c(each$yi)), vi = rbind(each$vi), effect = fit$b[1], se = fit$se,
      ci_low = fit$ci.lb, ci_high = fit$ci.ub, tau2 = fit$tau2, i2 = fit$I2 / 100))
  }
}
results[-1] <- signif(results[-1], 11)
write.csv(results, "tests/reference/metafor.csv", row.names = FALSE, quote = FALSE)
