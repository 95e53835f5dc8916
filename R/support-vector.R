# What classification and regression share. A model keeps values for each training row in "row
# tables" (see src/core/svm-task.h): matrices with a column for each of the row's problems.

n_classes <- function(model) length(model[["classes"]])

n_problems <- function(model) max(choose(n_classes(model), 2), 1)

# Each row's class among those fitted, from 1.
fitted_class <- function(model, y) match(seq_len(nlevels(y)), model$classes)[y]

row_bounds <- function(model, weights, n) {
  if (is.null(weights)) rep(model$cost, n) else pmax(model$cost * weights, .Machine$double.xmin)
}

# The dual problems of a model on the rows of a design.
native_task <- function(model, design) {
  n <- length(design$y)
  task <- list(
    n = n,
    n_classes = n_classes(model),
    intercept = model$intercept,
    epsilon = model$epsilon %||% 0,
    unit = model$response$unit,
    bounds = row_bounds(model, design$weights, n)
  )
  if (n_classes(model) > 0) {
    task$classes <- fitted_class(model, design$y) - 1L
  } else {
    task$response <- solver_response(model, design$y, design$offset)
  }
  task
}

solver_response <- function(model, y, offset) {
  if (!is.null(offset)) {
    y <- y - offset
  }
  (y - model$response$center) / model$response$scale
}

# Adds the scaling of the columns, and the default gamma that follows from it.
add_kernel <- function(model, design, kernel, scale) {
  model$scaling <- learn_scaling(design, scale, is_shift_free(kernel, model$intercept))
  kernel$gamma <- kernel$gamma %||% (1 / max(sum(model$scaling$multipliers != 0), 1))
  model$kernel <- kernel
  model
}

solve_support_vectors <- function(model, design, control) {
  task <- native_task(model, design)
  check_table_size(
    2 * task$n * max(task$n_classes - 1, 1),
    "The multipliers",
    "Use fewer classes or rows."
  )
  control <- with_defaults(control, tol = 1e-3, max_iter = 5e7 + 2000 * task$n)
  solved <- native(
    ffi_svm_fit,
    task = task,
    x = design$x,
    scaling = model$scaling,
    kernel = native_kernel(model$kernel),
    control = control
  )
  rows <- which(.rowSums(solved$beta != 0, task$n, ncol(solved$beta)) > 0)
  model$support <- list(
    rows = rows,
    classes = task$classes[rows],
    beta = solved$beta[rows, , drop = FALSE],
    x = if (is.null(solved[["w"]])) compact_predictors(predictor_rows(design$x, rows))
  )
  model$w <- solved[["w"]]
  model$intercepts <- solved$intercepts
  model$solver <- list(
    name = "kernel dual",
    tol = control$tol,
    iterations = solved$iterations,
    endings = solved$endings,
    path = solved$path
  )
  model$certificate <- certify_support_vectors(model, task, solved$scores)
  warn_unless_converged(
    model$certificate,
    model$solver,
    "Try {.code scale = TRUE}, or a smaller {.arg cost}."
  )
  model$scores <- solved$scores
  if (!is.null(design$ignored)) {
    ignored <- row_scores(model, design$ignored$x, design$ignored$y)
    model$scores <- join_rows(model$scores, ignored, used_rows(model$weights))
  }
  model
}

# The row table of beta, for the rows with weight.
beta_table <- function(model) {
  beta <- matrix(0, nobs.karush_model(model), max(n_classes(model) - 1, 1))
  beta[model$support$rows, ] <- model$support$beta
  beta
}

certify_support_vectors <- function(model, task, scores) {
  figures <- native(
    ffi_svm_certify,
    task = task,
    beta = beta_table(model),
    scores = scores,
    intercepts = model$intercepts
  )$certificate
  rownames(figures) <- certificate_figures
  tol <- model$solver$tol
  convex <- is_convex(model$kernel)
  converged <- figures["stationarity", ] <= tol &
    figures["dual_feasibility", ] <= 1e-9 &
    (!convex | abs(figures["relative_gap", ]) <= tol)
  new_certificate(
    figures,
    converged,
    tol,
    if (convex) "kernel" else "indefinite",
    pair_names(model)
  )
}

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

# The score of each row in every problem, in the solver's units.
decision_values <- function(model, x) {
  scores <- if (is_linear(model$kernel)) {
    native(
      ffi_linear_scores,
      x = x,
      centers = model$scaling$centers,
      w = model$w * model$scaling$multipliers,
      n_models = n_problems(model)
    )
  } else {
    native(
      ffi_svm_scores,
      x = x,
      support = model$support,
      scaling = model$scaling,
      kernel = native_kernel(model$kernel),
      n_classes = n_classes(model)
    )
  }
  if (length(model$intercepts) != ncol(scores)) {
    abort_damaged("intercepts")
  }
  scores + if (ncol(scores) == 1) model$intercepts else rep(model$intercepts, each = x$n)
}

# The row table of scores. A row whose class was not fitted gets NA.
row_scores <- function(model, x, y) {
  if (n_classes(model) <= 2) {
    scores <- decision_values(model, x)
  } else {
    problems <- problem_table(n_classes(model))[fitted_class(model, y), , drop = FALSE]
    scores <- by_row_pieces(x, n_problems(model), function(piece, rows) {
      cells <- seq_along(rows) + (as.vector(problems[rows, ]) - 1) * length(rows)
      matrix(decision_values(model, piece)[cells], length(rows))
    })
  }
  scores[incomplete_rows(x), ] <- NA
  scores
}

#' Coefficients of a support vector model
#'
#' @param object A model from [fit_svm()] or [fit_svr()].
#' @param ... Must be empty.
#' @return A named vector, or with more than two classes a matrix with a column for each pair. It
#'   starts with `(Intercept)` if the model has one.
#'
#'   For the linear kernel the rest is `w`, in your units, and the score is
#'   `cbind(1, x) %*% coef(fit)`.
#'
#'   Other kernels have no finite `w`. The rest is then the weight of each support vector, named by
#'   its row, and the score is the intercept plus the weighted sum of kernel values between scaled
#'   rows.
#' @examples
#' coef(fit_svr(mpg ~ wt + hp, mtcars, kernel = "linear"))
#' head(coef(fit_svr(mpg ~ wt + hp, mtcars)))
#' @export
coef.karush_support_vector <- function(object, ...) {
  check_no_dots(...)
  check_model(object)
  intercepts <- object$intercepts
  if (is_linear(object$kernel)) {
    weights <- object$w * object$scaling$multipliers
    intercepts <- intercepts - colSums(weights * object$scaling$centers)
    rownames(weights) <- column_names(object$coding)
  } else {
    weights <- support_weights(object)
  }
  weights <- rbind("(Intercept)" = intercepts, weights) * object$response$scale
  weights[1, ] <- weights[1, ] + object$response$center
  colnames(weights) <- pair_names(object)
  if (!object$intercept) {
    weights <- weights[-1, , drop = FALSE]
  }
  if (ncol(weights) == 1) stats::setNames(weights[, 1], rownames(weights)) else weights
}

support_weights <- function(model) {
  support <- model$support
  weights <- support$beta
  if (n_classes(model) > 2) {
    problems <- problem_table(n_classes(model))[support$classes + 1L, , drop = FALSE]
    weights <- matrix(0, nrow(problems), n_problems(model))
    weights[cbind(as.vector(row(problems)), as.vector(problems))] <- support$beta
  }
  rownames(weights) <- sprintf(
    "row %d",
    only_used(model$rows, used_rows(model$weights))[support$rows]
  )
  weights
}
