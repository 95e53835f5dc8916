# Gradient descent and SGD on a user's own objective. Each returns `x`, its `ending` and its `path`.

# Applies `advance(x, value, gradient, iteration)` until `is_done(x, gradient)` or the budget is
# spent.
follow_steps <- function(bound, x, control, gradient_at, advance, is_done) {
  path <- list()
  repeat {
    value <- bound$values(x)
    gradient <- if (is.finite(value)) gradient_at(x)
    if (!is.finite(value) || !all(is.finite(gradient)) || max(abs(x)) > 1e100) {
      if (is.null(control$step)) {
        abort_unbounded()
      }
      abort(
        "diverged",
        c(
          "The iteration diverges with {.code step = {control$step}}.",
          i = "A stable step is below 2 over the largest curvature, if the objective has a minimum."
        )
      )
    }
    path[[length(path) + 1]] <- c(length(path), value, sqrt(sum(gradient^2)), x)
    done <- is_done(x, gradient)
    if (done || length(path) > control$max_iter || Sys.time() > control$deadline) {
      return(list(x = x, ending = if (done) "converged" else "budget", path = do.call(cbind, path)))
    }
    x <- advance(x, value, gradient, length(path))
  }
}

descend <- function(bound, start, control) {
  step <- 0.05 / max(abs(bound$slopes(start)) / variable_sizes(start), 1e-300)
  advance <- function(x, value, gradient, iteration) {
    if (!is.null(control$step)) {
      return(x - control$step * gradient)
    }
    step <<- 2 * step
    while (
      step > 0 && !isTRUE(bound$values(x - step * gradient) <= value - step * sum(gradient^2) / 2)
    ) {
      step <<- step / 2
    }
    x - step * gradient
  }
  is_done <- function(x, gradient) {
    all(
      abs(gradient) * variable_sizes(x) <=
        control$tol / 2 * function_sizes(bound, x, slopes = rbind(gradient))
    )
  }
  follow_steps(bound, start, control, function(x) bound$slopes(x)[1, ], advance, is_done)
}

descend_stochastically <- function(bound, start, control) {
  if (is.null(bound$problem$sample_gradient)) {
    abort("argument", "{.code solver = \"sgd\"} needs a problem with a {.arg sample_gradient}.")
  }
  control$step <- control$step %||% 0.01
  run <- follow_steps(
    bound,
    start,
    control,
    function(x) as.double(call_user(bound$problem, "sample_gradient", x, length(x))),
    function(x, value, gradient, iteration) {
      x - control$step / sqrt(1 + (iteration - 1) / 100) * gradient
    },
    function(x, gradient) FALSE
  )
  run$x <- rowMeans(run$path[-(1:3), ceiling(ncol(run$path) / 2):ncol(run$path), drop = FALSE])
  run
}
