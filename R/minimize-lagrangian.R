# The augmented Lagrangian method: Nocedal and Wright (2006), "Numerical Optimization", section
# 17.4. Every function is divided by its size at the start. It stops when the Newton finish gives a
# KKT point, and returns `x`, its `ending` and its `path`.
augmented_lagrangian <- function(bound, start, control) {
  sizes <- function_sizes(bound, start)
  floors <- ifelse(bound$kind == "eq", -Inf, 0)[-1]
  multipliers <- numeric(length(floors))
  penalty <- 300
  pulls <- function(values) pmax(multipliers + penalty * (values / sizes)[-1], floors)
  merit <- function(x) {
    values <- bound$values(x)
    values[1] / sizes[1] + sum(pulls(values)^2 - multipliers^2) / (2 * penalty)
  }
  merit_gradient <- function(x) colSums(c(1, pulls(bound$values(x))) / sizes * bound$slopes(x))

  points <- list(start)
  for (round in seq_len(min(control$max_iter, 1000))) {
    last <- points[[length(points)]]
    found <- local_minimum(merit, merit_gradient, last)
    if (has_run_away(bound, found, start, sizes)) {
      abort_unbounded()
    }
    if (found$unbounded) {
      penalty <- penalty * 100
      next
    }
    multipliers <- pulls(bound$values(found$x))
    points <- c(points, list(found$x))
    x <- newton_finish(bound, found$x, c(1, multipliers) / sizes * sizes[1])
    holds <- assess_point(bound, x, NULL, NULL, control$tol / 10)$holds
    if (all(holds) || penalty > 1e22) {
      return(lagrangian_outcome(bound, points, x, holds, max(0, abs(multipliers)) > 1e4))
    }
    if (Sys.time() > control$deadline) {
      break
    }
    violation <- largest_violation(bound, found$x, sizes)
    if (violation >= largest_violation(bound, last, sizes) / 10 || violation < 1e-12) {
      penalty <- penalty * 30
    }
  }
  lagrangian_run(bound, points, "budget")
}

largest_violation <- function(bound, x, sizes = 1) {
  values <- bound$values(x) / sizes
  max(0, values[bound$kind == "ineq"], abs(values[bound$kind == "eq"]))
}

# Whether the search went so far downhill, and stayed so nearly feasible, that only rounding ended
# it.
has_run_away <- function(bound, found, start, sizes) {
  far <- max(abs(found$x) / variable_sizes(start)) > 1e12 &&
    bound$values(found$x)[1] < bound$values(start)[1] - 1e12 * sizes[1]
  if (length(bound$kind) == 1 || !(found$unbounded || isTRUE(far))) {
    return(found$unbounded)
  }
  isTRUE(largest_violation(bound, found$x, function_sizes(bound, found$x)) < 1e-7)
}

lagrangian_outcome <- function(bound, points, x, holds, has_huge_multipliers) {
  start <- points[[1]]
  # Far from the start, rounding can make a point look feasible that is not.
  doubtful <- !holds[["primal_feasibility"]] ||
    (length(bound$kind) > 1 && max(abs(x) / variable_sizes(start)) > 1e6)
  if (!all(holds) && doubtful && largest_violation(bound, start) == 0) {
    return(lagrangian_run(bound, c(points, list(start)), "stalled"))
  }
  ending <- if (all(holds)) {
    "converged"
  } else if (!doubtful && has_huge_multipliers) {
    "no_multiplier"
  } else {
    "stalled"
  }
  lagrangian_run(bound, replace(points, length(points), list(x)), ending)
}

lagrangian_run <- function(bound, points, ending) {
  path <- vapply(
    points,
    function(x) c(bound$values(x)[1], largest_violation(bound, x), x),
    numeric(length(points[[1]]) + 2)
  )
  list(
    x = points[[length(points)]],
    ending = ending,
    path = unname(rbind(seq_along(points) - 1, path))
  )
}

# Newton's method on stationarity and the constraints that have multipliers. Steps are taken only
# while they are short and bring those equations closer.
newton_finish <- function(bound, x, weights) {
  held <- which(weights != 0 | bound$kind == "eq")[-1]
  sizes <- function_sizes(bound, x)
  units <- variable_sizes(x)
  equations <- function(x, weights) {
    c(colSums(weights * bound$slopes(x)) * units / sizes[1], (bound$values(x) / sizes)[held])
  }
  errors <- equations(x, weights)
  for (step in 1:8) {
    hessian <- vapply(
      seq_along(x),
      function(j) {
        nudge <- replace(0 * x, j, 1e-5 * units[j])
        (equations(x + nudge, weights) - equations(x - nudge, weights)) / 2e-5
      },
      errors
    )
    hessian <- matrix(hessian, length(errors))
    normals <- hessian[length(x) + seq_along(held), , drop = FALSE]
    system <- cbind(hessian, rbind(t(normals), diag(0, length(held))))
    if (!all(is.finite(system), is.finite(errors))) {
      break
    }
    move <- solve_least_norm(system, -errors)
    next_x <- x + move[seq_along(x)] * units
    next_weights <- replace(
      weights,
      held,
      weights[held] + move[-seq_along(x)] * sizes[1] / sizes[held]
    )
    next_errors <- equations(next_x, next_weights)
    if (max(abs(move[seq_along(x)])) > 0.05 || !isTRUE(max(abs(next_errors)) < max(abs(errors)))) {
      break
    }
    x <- next_x
    weights <- next_weights
    errors <- next_errors
  }
  x
}
