# Simulates a small salmon study, and stores what tximport makes of it. Run it in this folder.
library(tximport)
set.seed(1)
n <- 60
samples <- paste0("S", 1:4)
map <- data.frame(transcript = sprintf("ENST%011d.1", 1:n), gene = sprintf("ENSG%011d", sample(25, n, TRUE)))
length <- round(runif(n, 500, 5000))
mean <- rlnorm(n, 4, 2)
for (s in samples) {
  effective <- round((length - 200) * runif(n, 0.8, 1.2), 3)
  reads <- round(mean * rgamma(n, 2, 2) * rbinom(n, 1, 0.7), 3)
  reads[map$gene == map$gene[1]] <- 0
  tpm <- round(1e6 * reads / effective / sum(reads / effective), 6)
  quant <- data.frame(Name = map$transcript, Length = length, EffectiveLength = effective, TPM = tpm, NumReads = reads)
  dir.create(file.path("salmon", s), recursive = TRUE, showWarnings = FALSE)
  write.table(quant, file.path("salmon", s, "quant.sf"), sep = "\t", quote = FALSE, row.names = FALSE)
}
map <- map[-which.min(mean), ]
write.csv(map, "tx2gene.csv", row.names = FALSE)
files <- setNames(file.path("salmon", samples, "quant.sf"), samples)
read <- function(...) tximport(files, "salmon", countsFromAbundance = "lengthScaledTPM", dropInfReps = TRUE, ...)
genes <- read(tx2gene = map)
write.csv(genes$counts, "genes.csv")
write.csv(genes$length, "lengths.csv")
write.csv(read(txOut = TRUE)$counts, "transcripts.csv")
