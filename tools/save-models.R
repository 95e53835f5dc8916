# Saves one model of each kind, with what it gives, as the fixture of the current format version.
# Run it once for each new version. A released fixture is never written again.
library(karush)
source("tests/testthat/helper-saved-models.R")
models <- one_of_each_model()
file <- sprintf("tests/testthat/fixtures/format-%d.rds", models$lm$format_version)
stopifnot(!file.exists(file))
outputs <- lapply(models, function(model) lapply(model_outputs, function(output) output(model)))
saveRDS(list(models = models, outputs = outputs), file, compress = "xz")
