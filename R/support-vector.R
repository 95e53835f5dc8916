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

# In the order of svm_method in src/core/svm-fit.h.
svm_methods <- c("kernel dual", "interior point", "coordinate descent")

# An interior-point step costs the square of the columns for each row, the kernel solver the square
# of the rows, and a sweep of coordinate descent only the nonzero entries.
choose_svm_method <- function(model, task, x) {
  n <- if (task$n_classes > 2) sum(utils::tail(sort(tabulate(task$classes + 1L)), 2)) else task$n
  if (!is_linear(model$kernel) || (x$p > 100 && n < min(x$p, 2000))) {
    "kernel dual"
  } else if (x$p < 2000 || (!is_sparse(x) && x$p <= min(n / 2, 5000))) {
    "interior point"
  } else if (is_sparse(x)) {
    "coordinate descent"
  } else {
    "kernel dual"
  }
}

svm_defaults <- function(control, model, method, x) {
  exact <- is_linear(model$kernel) && !(is_sparse(x) && x$p >= 2000)
  with_defaults(
    control,
    tol = if (exact) 1e-6 else 1e-3,
    max_iter = if (method == "interior point") 2000 else 5e7 + 2000 * x$n
  )
}

solve_support_vectors <- function(model, design, control) {
  task <- native_task(model, design)
  x <- design$x
  n_weights <- if (is_linear(model$kernel)) as.double(x$p) * n_problems(model) else 0
  check_table_size(
    max(2 * task$n * max(task$n_classes - 1, 1), n_weights),
    "The coefficients",
    "Use fewer classes."
  )
  method <- choose_svm_method(model, task, x)
  control <- svm_defaults(control, model, method, x)
  solved <- native(
    ffi_svm_fit,
    task = task,
    x = x,
    scaling = model$scaling,
    kernel = native_kernel(model$kernel),
    method = match(method, svm_methods) - 1L,
    control = control
  )
  check_separable(model, solver_endings[solved$endings + 1])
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
    name = method,
    tol = control$tol,
    iterations = solved$iterations,
    endings = solved$endings,
    path = solved$path
  )
  model$certificate <- certify_support_vectors(model, task, x, solved$scores, solved$beta)
  warn_unless_converged(
    model$certificate,
    model$solver,
    "Try {.code scale = TRUE}, or a smaller {.arg cost}."
  )
  add_scores(model, design, solved$scores)
}

check_separable <- function(model, endings) {
  if (any(endings == "not_separable")) {
    pairs <- class_pairs(n_classes(model))
    failed <- which(endings == "not_separable")[1]
    abort(
      "not_separable",
      c(
        "{.code cost = Inf} needs classes that can be separated, and with this kernel \\
        {some_of(levels(model$y)[model$classes[c(pairs$negative[failed], pairs$positive[failed])]])} cannot.",
        i = "Any margin is below a millionth of the data's size. Use a finite {.arg cost}."
      )
    )
  }
}

certify_support_vectors <- function(model, task, x, scores, beta = beta_table(model)) {
  figures <- native(
    ffi_svm_certify,
    task = task,
    beta = beta,
    scores = scores,
    intercepts = model$intercepts,
    w = model[["w"]],
    x = x,
    scaling = model$scaling
  )$certificate
  rownames(figures) <- certificate_figures
  test <- if (is_linear(model$kernel)) {
    "gap"
  } else if (is_convex(model$kernel)) {
    "kernel"
  } else {
    "indefinite"
  }
  gap <- abs(figures["relative_gap", ]) + 2 * figures["primal_feasibility", ]
  error <- switch(
    test,
    gap = gap,
    kernel = pmax(gap, figures["stationarity", ]),
    figures["stationarity", ]
  )
  tol <- model$solver$tol
  new_certificate(
    figures,
    error <= tol & figures["dual_feasibility", ] <= 1e-9,
    tol,
    test,
    pair_names(model)
  )
}

recertify_support_vector <- function(model, design) {
  certify_support_vectors(
    model,
    native_task(model, design),
    design$x,
    row_scores(model, design$x, design$y)
  )
}

# 1 / |w| for each problem, in the units of the problem solved.
geometric_margin <- function(model) {
  support <- model$support
  squares <- if (is_linear(model$kernel)) {
    colSums((model$w * coefficient_units(model$scaling))^2)
  } else {
    problems <- problem_table(n_classes(model))[support$classes + 1L, , drop = FALSE]
    scores <- only_used(model$scores, used_rows(model$weights))[support$rows, , drop = FALSE]
    terms <- as.vector(support$beta * (scores - model$intercepts[problems]))
    as.vector(tapply(terms, factor(problems, seq_len(n_problems(model))), sum, default = 0))
  }
  stats::setNames(1 / sqrt(pmax(squares, 0)), pair_names(model))
}
