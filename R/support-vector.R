# Solving and certifying the dual problems of the support vector models.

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
  add_scores(model, design, solved$scores)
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

recertify_support_vector <- function(model, design) {
  certify_support_vectors(model, native_task(model, design), row_scores(model, design$x, design$y))
}
