# Writes the inputs and coxph's results that tests/tl/test_survival.py compares with.
# Run from the repository's root: Rscript data_recipes/coxph_reference.R
library(survival)
set.seed(1)
n <- 70
genes <- round(matrix(rnorm(n * 12, 8, 1.5), n, dimnames = list(NULL, paste0("g", 1:12))), 3)
genes[, 3] <- round(exp(genes[, 3] / 2), 3)
samples <- data.frame(age = round(rnorm(n, 60, 9)), stage = sample(c("I", "II", "III"), n, TRUE),
                      site = sample(c("a", "b", "c"), n, TRUE))
wait <- rexp(n, 0.2 * exp(0.7 * (genes[, 1] - 8) - 0.4 * (genes[, 2] - 8) + 0.04 * (samples$age - 60)))
end <- runif(n, 0, 15)
samples$exact <- round(pmin(wait, end), 5)
samples$tied <- ceiling(samples$exact)
samples$event <- as.integer(wait < end)
samples$risk <- round(genes[, 1] - genes[, 2])
genes[sample(n, 9), 4] <- NA
genes[sample(n, 30), 5] <- NA
data <- cbind(samples, genes)

control <- coxph.control(eps = 1e-13, toler.chol = 1e-14, iter.max = 100)
models <- c(plain = "1", covariates = "age + stage", strata = "strata(site)", both = "age + stage + strata(site)")
results <- NULL
for (time in c("exact", "tied")) for (model in names(models)) for (gene in colnames(genes)) {
  null <- sprintf("Surv(%s, event) ~ %s", time, models[model])
  present <- data[!is.na(data[gene]), ]
  without <- coxph(as.formula(null), present, control = control)
  with <- coxph(as.formula(paste(null, "+", gene)), present, control = control)
  results <- rbind(results, data.frame(time, model, gene, coef = coef(with)[gene], se = sqrt(vcov(with)[gene, gene]),
                                       ratio = 2 * (with$loglik[2] - tail(without$loglik, 1))))
}
data$martingale <- residuals(coxph(Surv(tied, event) ~ age + stage + strata(site), data, control = control))
agreement <- concordance(Surv(tied, event) ~ risk, data, reverse = TRUE)
ridge <- coxph(Surv(tied, event) ~ ridge(g1, g2, g6, g7, theta = 7, scale = FALSE), data, control = control)

folder <- "tests/reference"
write.csv(data, file.path(folder, "coxph_input.csv"), row.names = FALSE)
write.csv(results, file.path(folder, "coxph_genes.csv"), row.names = FALSE)
write.csv(data.frame(name = c("concordance", "se", "g1", "g2", "g6", "g7"),
                     value = c(agreement$concordance, sqrt(agreement$var), coef(ridge))),
          file.path(folder, "coxph_signature.csv"), row.names = FALSE)
