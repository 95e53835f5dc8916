# A model solves one problem, or one for each pair of classes. It keeps values for each training row
# in "row tables" (see src/core/svm-task.h): matrices with a column for each of the row's problems.

n_classes <- function(model) length(model[["classes"]])

n_problems <- function(model) max(choose(n_classes(model), 2), 1)

# Each row's class among those fitted, from 1.
fitted_class <- function(model, y) match(seq_len(nlevels(y)), model$classes)[y]

# The later class, which is +1, is named first. NULL for a model with one problem.
pair_names <- function(model) {
  if (n_classes(model) <= 2) {
    return(NULL)
  }
  labels <- levels(model$y)[model$classes]
  pairs <- class_pairs(length(labels))
  paste0(labels[pairs$positive], "/", labels[pairs$negative])
}

class_pairs <- function(count) {
  list(
    negative = rep.int(seq_len(count - 1), (count - 1):1),
    positive = sequence((count - 1):1, from = 2:count)
  )
}

# For each class (row), the problem behind each column of a row table.
problem_table <- function(count) {
  pairs <- class_pairs(count)
  problems <- matrix(0L, count, count - 1)
  problems[cbind(pairs$negative, pairs$positive - 1L)] <- seq_along(pairs$negative)
  problems[cbind(pairs$positive, pairs$negative)] <- seq_along(pairs$negative)
  problems
}
