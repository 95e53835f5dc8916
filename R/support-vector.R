# Solving and certifying the dual problems of the support vector models.

# Cost times the weight of each row and of its class.
row_bounds <- function(model, rows) {
  weights <- rows$weights
  if (!is.null(model$class_weights)) {
    weights <- (weights %||% 1) * model$class_weights[rows$y]
  }
  if (is.null(weights)) {
    rep(model$cost, length(rows$rows))
  } else {
    pmax.int(model$cost * weights, .Machine$double.xmin)
  }
}

# The dual problems of a model on the rows of a design.
native_task <- function(model, design) {
  task <- list(
    n = length(design$rows),
    n_classes = n_classes(model),
    intercept = model$intercept,
    epsilon = model$epsilon %||% 0,
    nu = model[["nu"]] %||% 0,
    cost_factors = model[["cost_factors"]],
    unit = model$response$unit,
    bounds = row_bounds(model, design)
  )
  if (n_classes(model) > 0) {
    task$classes <- fitted_class(model, design$y) - 1L
  } else if (!is.null(design[["y"]])) {
    task$response <- solver_response(model, design$y, design$offset)
  }
  task
}

# With `nu` another argument is found by the fit, and so may not be given.
check_nu <- function(nu, replaced, is_given, intercept) {
  if (is.null(nu)) {
    return(NULL)
  }
  if (is_given) {
    abort("argument", "{.arg nu} takes the place of {.arg {replaced}}; give only one of them.")
  }
  if (!intercept) {
    abort("argument", "{.arg nu} needs a model with an intercept.")
  }
  check_number(nu, above = 0, most = 1)
}

solve_support_vectors <- function(model, design, control) {
  deadline <- proc.time()[["elapsed"]] + control$max_time
  fit <- run_svm_solver(model, design, control)
  if (!all(fit$certificate$converged) && is_stalled(fit$solver$name, fit$solver$endings, control)) {
    control$max_time <- max(deadline - proc.time()[["elapsed"]], 1e-3)
    solve <- function(model) run_svm_solver(model, design, control, second = TRUE)
    fit <- better_fit(fit, try_second_solver(model, design, solve))
  }
  warn_unless_converged(
    fit$certificate,
    fit$solver,
    "Try {.code scale = TRUE}, or a smaller {.arg cost}."
  )
  fit
}

run_svm_solver <- function(model, design, control, second = FALSE) {
  task <- native_task(model, design)
  x <- design$x
  products <- training_products(model, design)
  model <- add_convexity(model, design, products)
  solved <- call_svm_solver(
    model,
    design,
    task,
    control,
    second,
    products,
    start = warm_start(model, design, control$start)
  )
  check_separable(model, solver_endings[solved$endings + 1])
  if (task$nu > 0 && task$n_classes > 0) {
    task$cost_factors <- model$cost_factors <- check_margins(solved$found, model)
  }
  if (task$nu > 0 && !is.null(task$response)) {
    task$epsilon <- model$epsilon <- solved$found
  }
  rows <- which(solved$is_support == 1L)
  model$support <- new_support(model, design, rows, solved$beta[rows, , drop = FALSE])
  model$support$classes <- task$classes[rows]
  model$w <- solved[["w"]]
  model$intercepts <- solved$intercepts
  model$solver <- list(
    name = solved$method,
    tol = solved$tol,
    iterations = solved$iterations,
    endings = solved$endings,
    path = solved$path
  )
  model$solver$is_second <- if (second) TRUE
  if (!second) {
    model$certificate <- certify_support_vectors(model, task, x, solved$scores, solved$beta)
  }
  if (second || rounding_could_matter(model, task, solved$kernel_bound)) {
    solved$scores <- row_scores(model, x, design[["y"]])
    model$certificate <- certify_support_vectors(model, task, x, solved$scores, solved$beta)
  }
  add_scores(model, design, solved$scores)
}

# A solver can fit its own rounding errors. Where they could move the KKT violation or the gap, the
# certificate needs the scores as predict() computes them.
rounding_could_matter <- function(model, task, kernel_bound) {
  primal <- abs(model$certificate$primal)
  term_size <- if (model$solver$name == "kernel dual") {
    kernel_bound * norm(model$support$beta, "F")
  } else {
    sqrt(kernel_bound * 2 * max(primal))
  }
  rounding <- .Machine$double.eps * (term_size + task$unit)
  cost <- if (is.finite(model$cost)) max(task$bounds) * max(task$cost_factors %||% 1) else 0
  effects <- c(
    if (model$solver$name == "kernel dual") 1e4 * rounding / task$unit,
    10 * rounding * cost * length(model$support$rows) / max(min(primal), .Machine$double.xmin)
  )
  !isTRUE(all(effects <= model$solver$tol))
}

# The two classes of the first pair that is marked.
first_pair <- function(model, marked) {
  some_of(levels(model$y)[model$classes[vapply(
    class_pairs(n_classes(model)),
    `[`,
    0,
    which(marked)[1]
  )]])
}

check_separable <- function(model, endings) {
  if (any(endings == "not_separable")) {
    abort(
      "not_separable",
      c(
        "{.code cost = Inf} needs classes that can be separated, and in this model the pair \\
        {first_pair(model, endings == 'not_separable')} is not separable.",
        i = "Any margin is below a millionth of the data's size. Use a finite {.arg cost}."
      )
    )
  }
}

check_margins <- function(cost_factors, model) {
  if (!all(is.finite(cost_factors))) {
    abort(
      c("infeasible", "argument"),
      c(
        "{.code nu = {model$nu}} is too small: {first_pair(model, !is.finite(cost_factors))} \\
        overlap so much that it leaves no margin.",
        i = "{.arg nu} is an upper bound on the share of margin errors, so raise it."
      )
    )
  }
  cost_factors
}

certify_support_vectors <- function(model, task, x, scores, beta = beta_table(model)) {
  columns <- if (!has_landmarks(model)) primal_columns(model, x)
  figures <- native(
    ffi_svm_certify,
    task = task,
    beta = beta,
    scores = scores,
    intercepts = model$intercepts,
    w = model[["w"]],
    norms = if (has_landmarks(model)) landmark_norms(model, x),
    x = columns$x,
    scaling = columns$scaling
  )$certificate
  rownames(figures) <- certificate_figures
  test <- if (has_linear_test(model)) {
    "gap"
  } else if (isTRUE(model$kernel$convex)) {
    "kernel"
  } else {
    "indefinite"
  }
  gap <- abs(figures["relative_gap", ]) + 2 * figures["primal_feasibility", ]
  error <- switch(
    test,
    gap = gap,
    kernel = pmax.int(gap, figures["stationarity", ]),
    figures["stationarity", ]
  )
  tol <- model$solver$tol
  new_certificate(
    figures,
    error <= tol & figures["dual_feasibility", ] <= 1e-9,
    tol,
    test,
    pair_names(model),
    approximate = has_landmarks(model)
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
  squares <- if (has_landmarks(model) || has_monomials(model)) {
    colSums(model$w^2)
  } else if (is_linear(model$kernel)) {
    colSums((model$w * coefficient_units(model$scaling))^2)
  } else {
    problems <- support_problems(model)
    scores <- only_used(model$scores, used_rows(model$weights))[support$rows, , drop = FALSE]
    terms <- as.vector(support$beta * (scores - model$intercepts[problems]))
    as.vector(tapply(terms, factor(problems, seq_len(n_problems(model))), sum, default = 0))
  }
  stats::setNames(1 / sqrt(pmax(squares, 0)), pair_names(model))
}
