# Makes every kind of compiled call with a garbage collection at each allocation, and compares the
# results with those of an ordinary run. Only the calls are tortured, since R code would take hours.
library(karush)
source("tests/testthat/helper-saved-models.R")
every_call <- quote({
  set.seed(1)
  models <- one_of_each_model()
  list(
    lapply(models, function(model) lapply(model_outputs[1:5], function(output) output(model))),
    kkt(models$lm, mtcars),
    fitted(fit_svm(gear ~ wt, mtcars)),
    coef(fit_krr(
      mpg ~ disp + hp,
      mtcars[1:4, ],
      kernel = "polynomial",
      lambda = 1e-6,
      scale = FALSE
    )),
    cv_tune(fit_svm, am ~ wt, mtcars, grid = list(cost = 1:2), folds = 2)$results
  )
})
expected <- eval(every_call)

seen <- character()
plain <- karush:::native
tortured <- function(entry, ...) {
  arguments <- list(entry, ...)
  seen <<- c(seen, entry$name)
  if (sum(seen == entry$name) <= 6) {
    gctorture(TRUE)
  }
  on.exit(gctorture(FALSE))
  do.call(plain, arguments, quote = TRUE)
}
utils::assignInNamespace("native", tortured, "karush")
invisible(karush_build())
invisible(karush:::native(karush:::ffi_chunks_held))
invisible(karush:::check_table_size(1e7, "", ""))
stopifnot(identical(eval(every_call), expected))
stopifnot(setequal(seen, names(getDLLRegisteredRoutines("karush")$.Call)))
cat("Every one of", length(unique(seen)), "entry points gave the same results under torture.\n")
