#' A constrained problem, its Lagrangian and its dual
#'
#' `constrained_problem()` describes the problem of minimising `objective(x)` subject to
#' `ineq(x) <= 0` and `eq(x) == 0`. [minimize()] solves it, and [kkt()] checks any candidate.
#'
#' `lagrangian()` is `objective(x) + sum(lambda * ineq(x)) + sum(mu * eq(x))`.
#'
#' `dual_function()` is the least Lagrangian over all `x`, and so a lower bound on the objective at
#' every feasible point. It is found by a local search from each start. Unless the problem is
#' convex, that may miss the least value, and the result is then too high: give several starts.
#'
#' @param objective A function of a numeric vector that returns one number.
#' @param ineq,eq Functions of that vector that return one number for each constraint, or `NULL`.
#' @param ... Must be empty.
#' @param gradient A function that returns the objective's gradient, or `NULL`. Derivatives that are
#'   left out are found by differences, which assumes smooth functions.
#' @param ineq_jacobian,eq_jacobian Functions that return a matrix with each constraint's gradient
#'   in a row, or `NULL`.
#' @param sample_gradient A function that returns a random, unbiased estimate of the gradient, or
#'   `NULL`. Only `minimize(solver = "sgd")` uses it.
#' @param convex `TRUE` if you know that `objective` and `ineq` are convex and `eq` is affine. Only
#'   then is a KKT point reported as a global minimum. It is not checked.
#' @param problem A result of `constrained_problem()`.
#' @param x A numeric vector.
#' @param lambda,mu Numeric vectors with a multiplier for each inequality and each equality, or
#'   `NULL` if there are none. For `dual_function()`, `lambda` may not be negative.
#' @param start A numeric vector. For several starts, a list of them or a matrix with one in each
#'   row.
#' @return `constrained_problem()` returns a list of class `karush_problem`, and the others a
#'   number. `dual_function()` returns `-Inf` if the Lagrangian falls without limit.
#' @examples
#' problem <- constrained_problem(
#'   function(x) sum(x^2),
#'   ineq = function(x) 2 - sum(x),
#'   convex = TRUE
#' )
#' lagrangian(problem, x = c(1, 1), lambda = 2)
#' dual_function(problem, lambda = 1, start = c(0, 0))
#' @export
constrained_problem <- function(
  objective,
  ineq = NULL,
  eq = NULL,
  ...,
  gradient = NULL,
  ineq_jacobian = NULL,
  eq_jacobian = NULL,
  sample_gradient = NULL,
  convex = FALSE
) {
  check_no_dots(...)
  if (missing(objective) || !is.function(objective)) {
    abort("argument", "{.arg objective} must be a function.")
  }
  problem <- list(
    objective = objective,
    ineq = ineq,
    eq = eq,
    gradient = gradient,
    ineq_jacobian = ineq_jacobian,
    eq_jacobian = eq_jacobian,
    sample_gradient = sample_gradient
  )
  for (name in names(problem)) {
    if (!is.null(problem[[name]]) && !is.function(problem[[name]])) {
      abort_argument(name, "a function or NULL", problem[[name]])
    }
  }
  structure(c(problem, convex = check_flag(convex)), class = "karush_problem")
}

#' @export
print.karush_problem <- function(x, ...) {
  constraints <- c(if (!is.null(x$ineq)) "ineq(x) <= 0", if (!is.null(x$eq)) "eq(x) == 0")
  writeLines(c(
    paste0(
      "Minimise objective(x)",
      if (length(constraints) > 0) " subject to ",
      paste(constraints, collapse = " and ")
    ),
    if (x$convex) "Declared convex" else "Not declared convex"
  ))
  invisible(x)
}

check_point <- function(x, name) {
  if (!is.numeric(x) || length(x) == 0 || !all(is.finite(x))) {
    abort_argument(name, "a vector of finite numbers", x)
  }
  stats::setNames(as.double(x), names(x))
}

check_starts <- function(start) {
  if (missing(start)) {
    abort("argument", "{.arg start} is missing.")
  }
  if (is.data.frame(start)) {
    start <- as.matrix(start)
  }
  starts <- if (is.matrix(start)) {
    asplit(start, 1)
  } else if (is.list(start)) {
    start
  } else {
    list(start)
  }
  if (length(unique(lengths(starts))) != 1) {
    abort("argument", "The starts in {.arg start} must have one length.")
  }
  lapply(starts, check_point, "start")
}

check_multipliers <- function(values, count, name) {
  if (
    !(is.numeric(values) || is.null(values)) || length(values) != count || !all(is.finite(values))
  ) {
    abort_argument(
      name,
      paste(count_of(count, "finite number"), "(one for each constraint)"),
      values
    )
  }
  as.double(values)
}

# Calls one of the user's functions, and checks the length of its result if `count` is given.
call_user <- function(problem, name, x, count = NULL) {
  if (is.null(problem[[name]])) {
    return(numeric())
  }
  value <- with_context(
    suppressWarnings(problem[[name]](x)),
    "function",
    "{.arg {name}} failed at x = ({some_of(signif(x))})."
  )
  if (!(is.numeric(value) || all(is.na(value))) || (!is.null(count) && length(value) != count)) {
    abort(
      "function",
      "{.arg {name}} must return \\
      {if (is.null(count)) 'numbers' else count_of(count, 'number')}, not {describe_value(value)}."
    )
  }
  value
}

# The problem as the algorithms use it. `values(x)` is the objective, then the inequalities, then
# the equalities, and `slopes(x)` has their gradients in rows. All must be finite at `point`.
bind_problem <- function(problem, point, name) {
  if (!inherits(problem, "karush_problem")) {
    abort_argument("problem", "a result of `constrained_problem()`", problem)
  }
  parts <- c("objective", "ineq", "eq")
  first <- list(
    objective = call_user(problem, "objective", point, 1),
    ineq = call_user(problem, "ineq", point),
    eq = call_user(problem, "eq", point)
  )
  for (part in parts[!vapply(first, function(values) all(is.finite(values)), TRUE)]) {
    abort(
      "function",
      "{.arg {part}} returns NaN or an infinite value at {.arg {name}} = \\
      ({some_of(signif(point))})."
    )
  }
  counts <- lengths(first)
  part_of <- function(part, x) {
    as.double(call_user(problem, part, stats::setNames(x, names(point)), counts[[part]]))
  }
  slopes_of <- function(part, derivative, x) {
    if (counts[[part]] == 0 || is.null(problem[[derivative]])) {
      return(differences(function(x) part_of(part, x), x, counts[[part]]))
    }
    given <- call_user(
      problem,
      derivative,
      stats::setNames(x, names(point)),
      counts[[part]] * length(x)
    )
    if (is.matrix(given) && counts[[part]] > 1 && nrow(given) != counts[[part]]) {
      abort("function", "{.arg {derivative}} must return a row for each constraint.")
    }
    matrix(given, counts[[part]])
  }
  list(
    problem = problem,
    kind = rep(parts, counts),
    labels = lapply(first[-1], names),
    values = function(x) c(part_of("objective", x), part_of("ineq", x), part_of("eq", x)),
    slopes = function(x) {
      rbind(
        slopes_of("objective", "gradient", x),
        slopes_of("ineq", "ineq_jacobian", x),
        slopes_of("eq", "eq_jacobian", x)
      )
    }
  )
}

# The weights of the Lagrangian, in the order of `values()`.
lagrangian_weights <- function(bound, lambda, mu) {
  c(
    1,
    check_multipliers(lambda, sum(bound$kind == "ineq"), "lambda"),
    check_multipliers(mu, sum(bound$kind == "eq"), "mu")
  )
}

#' @rdname constrained_problem
#' @export
lagrangian <- function(problem, x, lambda = NULL, mu = NULL) {
  x <- check_point(x, "x")
  bound <- bind_problem(problem, x, "x")
  sum(lagrangian_weights(bound, lambda, mu) * bound$values(x))
}

#' @rdname constrained_problem
#' @export
dual_function <- function(problem, lambda = NULL, mu = NULL, start) {
  min(vapply(
    check_starts(start),
    function(start) {
      bound <- bind_problem(problem, start, "start")
      weights <- lagrangian_weights(bound, lambda, mu)
      if (any(lambda < 0)) {
        abort("argument", "{.arg lambda} must not be negative, or the dual would bound nothing.")
      }
      least_lagrangian(bound, weights, start)
    },
    0
  ))
}

least_lagrangian <- function(bound, weights, start) {
  value <- function(x) sum((weights * bound$values(x))[weights != 0])
  gradient <- function(x) {
    terms <- (weights * bound$slopes(x))[weights != 0, , drop = FALSE]
    # What is left of terms that cancel is rounding, and would make a level line seem to fall.
    colSums(terms) * (abs(colSums(terms)) > 1e-9 * colSums(abs(terms)))
  }
  local_minimum(value, gradient, start)$value
}
