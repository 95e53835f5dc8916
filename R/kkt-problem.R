# nolint start: object_name_linter.
#' The KKT conditions at a point of a constrained problem
#'
#' Checks the four conditions. Their figures are in the problem's own units:
#' * `stationarity`: the largest entry of the Lagrangian's gradient.
#' * `primal_feasibility`: the most by which a constraint fails.
#' * `dual_feasibility`: the most by which a `lambda` is negative.
#' * `complementarity`: the largest `abs(lambda * ineq(x))`.
#'
#' `converged` means that each is at most `tol`, relative to how much its function changes when the
#' variables change by their own size, or by 1 if they are smaller. That makes `x` a KKT point. It
#' is a global minimum if the problem is declared convex, and otherwise it may be a local minimum,
#' a saddle or even a maximum.
#'
#' `dual` is [dual_function()] at the multipliers, searched for from `x`. A positive `gap` is
#' therefore real, but on a problem that is not convex a zero one proves nothing.
#'
#' @param object A result of [constrained_problem()] or [minimize()].
#' @param x A numeric vector: the candidate.
#' @param lambda,mu Numeric vectors of multipliers. `NULL` has them estimated, by least squares on
#'   the gradients of the active constraints.
#' @param tol A positive number.
#' @param ... Must be empty.
#' @return A data frame like that of [kkt()], with the attributes `lambda`, `mu`, `active` (which
#'   inequalities hold with equality) and `multiplier_exists`. The last is `FALSE` if no multipliers
#'   of the right sign balance the gradient at `x`, which can happen even at a minimum where the
#'   active constraints' gradients vanish or cancel.
#' @examples
#' circle <- constrained_problem(function(x) sum(x), ineq = function(x) sum(x^2) - 2)
#' kkt(circle, c(-1, -1))
#' kkt(circle, c(1, 1))
#' @export
kkt.karush_problem <- function(object, x, lambda = NULL, mu = NULL, tol = 1e-6, ...) {
  check_no_dots(...)
  if (missing(x)) {
    abort("argument", "Give {.arg x}, the point to check.")
  }
  x <- check_point(x, "x")
  bound <- bind_problem(object, x, "x")
  problem_certificate(bound, assess_point(bound, x, lambda, mu, check_number(tol, above = 0)))
}

#' @rdname kkt.karush_problem
#' @export
kkt.karush_solution <- function(object, ...) {
  check_no_dots(...)
  known <- function(values) if (!anyNA(values)) values
  kkt(object$problem, object$x, known(object$lambda), known(object$mu), tol = object$tol)
}
# nolint end

# How much each function changes when the variables change by their own size, to second order.
function_sizes <- function(bound, x, values = bound$values(x), slopes = bound$slopes(x)) {
  changes <- vapply(
    seq_along(x),
    function(j) {
      step <- replace(0 * x, j, variable_sizes(x[j]) / 100)
      bend <- abs(bound$values(x + step) + bound$values(x - step) - 2 * values) * 1e4
      pmax(abs(slopes[, j]) * variable_sizes(x[j]), replace(bend, !is.finite(bend), 0))
    },
    values
  )
  sizes <- apply(matrix(changes, length(values)), 1, max)
  replace(sizes, !(is.finite(sizes) & sizes > 0), 1)
}

# Fills in the NA weights with those that best balance the gradients.
estimate_weights <- function(bound, weights, slopes, x, sizes, active) {
  unknown <- is.na(weights) & active
  weights[is.na(weights)] <- 0
  scaled <- t(slopes) * variable_sizes(x)
  columns <- scaled[, unknown, drop = FALSE] / rep(sizes[unknown], each = length(x))
  replace(
    weights,
    unknown,
    solve_nonnegative(columns, -scaled %*% weights, bound$kind[unknown] == "ineq") / sizes[unknown]
  )
}

# Near a point with no multiplier, ever larger ones nearly work. They give themselves away: their
# pull changes entirely over a distance too small to resolve.
is_steady <- function(bound, weights, slopes, x, size) {
  change <- (weights * (bound$slopes(x + 1e-6 * generic_direction(x)) - slopes))[-1, , drop = FALSE]
  !isTRUE(max(abs(colSums(change)) * variable_sizes(x)) > 0.02 * size)
}

assess_point <- function(bound, x, lambda, mu, tol) {
  values <- bound$values(x)
  slopes <- bound$slopes(x)
  if (!all(is.finite(slopes))) {
    abort("function", "A gradient is NaN or infinite at x = ({some_of(signif(x))}).")
  }
  sizes <- function_sizes(bound, x, values, slopes)
  is_ineq <- bound$kind == "ineq"
  active <- bound$kind == "eq" | (is_ineq & values >= -tol * sizes)
  imbalance <- function(weights) abs(colSums(weights * slopes))
  balances <- function(weights) all(imbalance(weights) * variable_sizes(x) <= tol * sizes[1])

  given <- c(1, rep(NA, length(values) - 1))
  best <- estimate_weights(bound, given, slopes, x, sizes, active)
  exists <- balances(best) && is_steady(bound, best, slopes, x, sizes[1])
  if (!is.null(lambda)) {
    given[is_ineq] <- check_multipliers(lambda, sum(is_ineq), "lambda")
  }
  if (!is.null(mu)) {
    given[bound$kind == "eq"] <- check_multipliers(mu, sum(bound$kind == "eq"), "mu")
  }
  weights <- estimate_weights(bound, given, slopes, x, sizes, active)

  violations <- ifelse(is_ineq, pmax(values, 0), abs(values) * (bound$kind == "eq"))
  negative <- pmax(-weights, 0) * is_ineq
  products <- abs(weights * values) * is_ineq
  holds <- c(
    stationarity = balances(weights) && is_steady(bound, weights, slopes, x, sizes[1]),
    primal_feasibility = all(violations <= tol * sizes),
    dual_feasibility = all(negative * sizes <= tol * sizes[1]),
    complementarity = all(products <= tol * sizes[1])
  )
  list(
    x = x,
    value = values[1],
    weights = weights,
    active = which(active[is_ineq]),
    tol = tol,
    holds = holds,
    exists = exists || all(holds),
    figures = c(max(imbalance(weights)), max(violations), max(negative), max(products))
  )
}

weights_of_kind <- function(bound, weights, kind) {
  stats::setNames(weights[bound$kind == kind], bound$labels[[kind]])
}

problem_certificate <- function(bound, point) {
  dual <- if (point$holds[["dual_feasibility"]]) {
    least_lagrangian(bound, point$weights, point$x)
  } else {
    NA
  }
  gap <- point$value - dual
  figures <- c(point$value, dual, gap, gap / max(abs(point$value), 1), point$figures)
  certificate <- new_certificate(cbind(figures), all(point$holds), point$tol, "problem")
  attributes(certificate) <- c(
    attributes(certificate),
    list(
      lambda = weights_of_kind(bound, point$weights, "ineq"),
      mu = weights_of_kind(bound, point$weights, "eq"),
      active = point$active,
      multiplier_exists = point$exists,
      holds = point$holds,
      convex = bound$problem$convex
    )
  )
  certificate
}

describe_point <- function(holds, exists, convex) {
  if (all(holds)) {
    claim <- if (convex) {
      "declared convex, so this is a global minimum."
    } else {
      "not declared convex, so other points may be better."
    }
    return(paste("The KKT conditions hold. The problem is", claim))
  }
  c(
    paste0(
      "The KKT conditions do NOT hold: ",
      paste(sub("_", " ", names(holds)[!holds]), collapse = ", "),
      "."
    ),
    if (!exists && holds[["primal_feasibility"]]) {
      "No multiplier exists here: the point is not a minimum, or a constraint qualification fails."
    }
  )
}

describe_numbers <- function(label, values) {
  if (length(values) > 0) paste0(label, ": ", some_of(signif(zapsmall(unname(values), 12), 7), 12))
}

describe_problem_certificate <- function(certificate) {
  field <- function(name) attr(certificate, name, exact = TRUE)
  c(
    describe_point(field("holds"), field("multiplier_exists"), field("convex")),
    if (length(field("lambda")) > 0) {
      describe_numbers("Active inequalities", field("active")) %||% "Active inequalities: none"
    },
    describe_numbers("lambda", field("lambda")),
    describe_numbers("mu", field("mu"))
  )
}
