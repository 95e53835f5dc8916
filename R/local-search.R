# Numerical tools for general problems. Each variable is measured in units of its own size, or of 1
# if it is smaller.

variable_sizes <- function(x) pmax(abs(x), 1)

# The Jacobian of `f`, which returns `count` values, by central differences with one Richardson
# extrapolation. The step shrinks where the function bends sharply or is undefined nearby.
differences <- function(f, x, count) {
  if (count == 0) {
    return(matrix(0, 0, length(x)))
  }
  matrix(
    nrow = count,
    vapply(
      seq_along(x),
      function(j) {
        at <- function(step) f(replace(x, j, x[j] + step))
        slopes <- rep(NaN, count)
        errors <- rep(Inf, count)
        for (step in variable_sizes(x[j]) * 2^-c(12, 18, 24, 30)) {
          values <- cbind(at(-step), at(step), at(-2 * step), at(2 * step))
          near <- (values[, 2] - values[, 1]) / (2 * step)
          bend <- (near - (values[, 4] - values[, 3]) / (4 * step)) / 3
          rounding <- .Machine$double.eps * abs(values[, 1]) / step
          better <- which(abs(bend) + rounding < errors)
          slopes[better] <- (near + bend)[better]
          errors[better] <- (abs(bend) + rounding)[better]
          if (isTRUE(all(abs(bend) <= 1e-5 * abs(near) + 8 * rounding))) break
        }
        # On the edge of its domain a function can be differenced on one side only.
        step <- variable_sizes(x[j]) * 2^-26
        for (way in c(1, -1)) {
          lost <- !is.finite(slopes)
          if (any(lost)) slopes[lost] <- ((at(way * step) - f(x)) / (way * step))[lost]
        }
        slopes
      },
      numeric(count)
    )
  )
}

# A direction with no pattern, that needs no random numbers.
generic_direction <- function(x) variable_sizes(x) * (sin(seq_along(x)^2) + 0.3)

run_nlminb <- function(value, gradient, start) {
  sizes <- variable_sizes(start)
  best <- list(x = start, value = value(start))
  if (!is.finite(best$value)) {
    return(best)
  }
  # nlminb() stops on relative changes, and returns its last point even if that is not its best.
  origin <- best$value
  unit <- max(abs(gradient(start) * sizes), 1e-300, na.rm = TRUE)
  objective <- function(z) {
    result <- if (all(is.finite(z))) value(z * sizes) else NaN
    if (isTRUE(result < best$value)) {
      best <<- list(x = z * sizes, value = result)
    }
    if (is.finite((result - origin) / unit)) (result - origin) / unit else Inf
  }
  slope <- function(z) {
    result <- gradient(z * sizes) * sizes / unit
    replace(result, !is.finite(result), 0)
  }
  control <- list(
    iter.max = 500,
    eval.max = 1000,
    rel.tol = 1e-13,
    sing.tol = 0,
    x.tol = 1e-13,
    step.min = 0.1
  )
  stats::nlminb(start / sizes, objective, slope, control = control)
  best
}

# A far point on a ray along which the function keeps falling, by no less each time the distance is
# squared; or NULL.
endless_descent <- function(value, from, direction) {
  if (!all(is.finite(direction)) || all(direction == 0)) {
    return(NULL)
  }
  direction <- direction / max(abs(direction) / variable_sizes(from))
  values <- vapply(c(0, 10^(2^(0:6))), function(distance) value(from + distance * direction), 0)
  drops <- -diff(values[seq_len(c(which(values == -Inf), length(values))[1])])
  if (isTRUE(all(drops > 0) && !is.unsorted(drops[-1]))) from + 1e8 * direction
}

# Points near `x` to search on from. A push in no particular direction leaves a saddle or a maximum,
# and one along a single variable slides along the edge of the function's domain.
nearby_points <- function(x, slope) {
  downhill <- -sign(slope) * variable_sizes(x)
  slides <- lapply(which(is.finite(downhill)), function(j) {
    lapply(10^-(1:4), function(push) replace(x, j, x[j] + push * downhill[j]))
  })
  c(
    lapply(c(0, 1e-3, -1e-3), function(push) x + push * generic_direction(x)),
    unlist(slides, recursive = FALSE)
  )
}

# Returns `x`, `value`, and whether the function is `unbounded` below, when `x` is far along the way
# down. Each restart also rescales the variables.
local_minimum <- function(value, gradient, start) {
  best <- run_nlminb(value, gradient, start)
  floor <- -1e30 * max(abs(value(start)), 1)
  for (restart in 1:12) {
    slope <- gradient(best$x)
    far <- if (best$value < floor) {
      best$x
    } else {
      endless_descent(value, best$x, best$x - start) %||% endless_descent(value, best$x, -slope)
    }
    if (!is.null(far)) {
      return(list(x = far, value = -Inf, unbounded = TRUE))
    }
    candidates <- nearby_points(best$x, slope)
    again <- run_nlminb(
      value,
      gradient,
      candidates[[c(which.min(vapply(candidates, value, 0)), 1)[1]]]
    )
    gained <- best$value - again$value
    if (isTRUE(gained > 0)) {
      best <- again
    }
    if (!isTRUE(gained > 1e-11 * abs(best$value) + 1e-20)) break
  }
  c(best, unbounded = FALSE)
}

# The least-norm solution of a x = b, in the least squares sense.
solve_least_norm <- function(a, b) {
  if (length(a) == 0) {
    return(numeric(ncol(a)))
  }
  parts <- svd(a)
  drop(parts$v %*% (ifelse(parts$d > 1e-11 * parts$d[1], 1 / parts$d, 0) * crossprod(parts$u, b)))
}

# Least squares with the `signed` unknowns kept at 0 or above: Lawson and Hanson (1974), chapter 23.
solve_nonnegative <- function(a, b, signed) {
  fit_on <- function(free) {
    replace(numeric(ncol(a)), free, solve_least_norm(a[, free, drop = FALSE], b))
  }
  free <- !signed
  solution <- fit_on(free)
  for (round in seq_len(3 * sum(signed))) {
    gains <- crossprod(a, b - a %*% solution) * !free
    if (max(gains) <= 1e-13 * max(abs(b))) {
      break
    }
    free[which.max(gains)] <- TRUE
    repeat {
      target <- fit_on(free)
      crossing <- which(signed & target < 0)
      if (length(crossing) == 0) {
        break
      }
      shares <- solution[crossing] / (solution - target)[crossing]
      solution <- pmax(solution + min(shares) * (target - solution), ifelse(signed, 0, -Inf))
      free[crossing[which.min(shares)]] <- FALSE
    }
    solution <- target
  }
  solution
}
