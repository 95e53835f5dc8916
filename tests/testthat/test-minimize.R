test_that("the Hock and Schittkowski problems are solved with no derivatives", {
  cases <- read.csv(reference_file("hock-schittkowski.csv"))
  for (k in seq_len(nrow(cases))) {
    case <- cases[k, ]
    value_of <- function(text) eval(str2lang(text))
    as_function <- function(text) {
      body <- as.call(c(quote(c), lapply(strsplit(text, ";")[[1]], str2lang)))
      function(x) as.double(eval(body, setNames(as.list(x), paste0("x", seq_along(x)))))
    }
    at_least_zero <- as_function(case$ineq_ge_zero)
    lower <- rep_len(value_of(case$lower), case$n)
    upper <- rep_len(value_of(case$upper), case$n)
    ineq <- function(x) {
      c(-at_least_zero(x), (lower - x)[is.finite(lower)], (x - upper)[is.finite(upper)])
    }
    solution <- minimize(
      constrained_problem(as_function(case$objective), ineq, as_function(case$eq_zero)),
      value_of(case$start)
    )
    expect_lt(abs(solution$value - case$optimum), 1e-6 * max(1, abs(case$optimum)))
    proof <- kkt(solution)
    expect_true(proof$converged)
    expect_lt(max(proof$stationarity, proof$primal_feasibility, proof$complementarity), 1e-6)
  }
})

test_that("quadratic programs get quadprog's solution and multipliers, in any units", {
  skip_if_not_installed("quadprog")
  withr::local_seed(1)
  for (unit in c(1, 1, 1e-8, 1e8)) {
    hessian <- crossprod(matrix(rnorm(32), 8))
    slope <- 5 * rnorm(4)
    normals <- matrix(rnorm(24), 4)
    peer <- quadprog::solve.QP(hessian, slope, normals, rep(-0.5, 6))
    problem <- constrained_problem(
      function(x) unit * (sum(x * hessian %*% x) / 2 - sum(slope * x)),
      function(x) -0.5 - crossprod(normals, x),
      convex = TRUE
    )
    solution <- minimize(problem, numeric(4))
    expect_equal(solution$x, peer$solution, tolerance = 1e-6)
    expect_equal(solution$lambda / unit, peer$Lagrangian, tolerance = 1e-6)
    expect_equal(dual_function(problem, solution$lambda, start = numeric(4)) / unit, peer$value)
    expect_setequal(attr(kkt(solution), "active"), peer$iact)
    expect_output(print(kkt(solution)), "global minimum")
    expect_false(kkt(problem, solution$x * 0.999)$converged)
  }
})

test_that("the duality gap example has KKT at (0, 2) and a gap of 1", {
  problem <- constrained_problem(function(x) (x^2 - 1)^2 + 2 * x, function(x) -x)
  solution <- minimize(problem, list(0.1, 1, 2))
  expect_equal(c(solution$x, solution$value, solution$lambda), c(0, 1, 2))
  expect_equal(dual_function(problem, 2, start = 0), 0)
  expect_equal(lagrangian(problem, 3, 2), 64)
  proof <- kkt(problem, 0, 2)
  expect_true(proof$converged)
  expect_equal(proof$gap, 1)
  expect_output(print(proof), "not declared convex")
})

test_that("a convex problem without Slater's condition has a gap", {
  problem <- constrained_problem(
    function(x) exp(-x[2]),
    function(x) sqrt(sum(x^2)) - x[1],
    convex = TRUE
  )
  for (lambda in c(0, 1, 10)) {
    expect_lt(abs(dual_function(problem, lambda, start = c(1, 0))), 1e-4)
  }
  expect_false(attr(kkt(problem, c(1, 0)), "multiplier_exists"))
  expect_warning(solution <- minimize(problem, c(1, 0)), class = "karush_warning_not_converged")
  expect_equal(solution$value, 1, tolerance = 1e-4)
})

test_that("a minimum may have no multiplier", {
  problem <- constrained_problem(function(x) x, function(x) x^2)
  expect_output(print(kkt(problem, 0)), "No multiplier exists")
  expect_warning(solution <- minimize(problem, 1), class = "karush_warning_no_multiplier")
  expect_lt(abs(solution$x), 1e-6)
  expect_identical(solution$lambda, NA_real_)
  expect_false(kkt(solution)$converged)
})

test_that("a curved equality has two local minima, and mu takes either sign", {
  problem <- constrained_problem(function(x) x, eq = function(x) x^2 - 1)
  expect_equal(unlist(minimize(problem, 2)[c("x", "mu")]), c(x = 1, mu = -0.5))
  expect_equal(unlist(minimize(problem, cbind(c(2, -3)))[c("x", "mu")]), c(x = -1, mu = 0.5))
  expect_identical(dual_function(problem, mu = -0.5, start = 1), -Inf)
})

test_that("each condition is reported on its own", {
  problem <- constrained_problem(function(x) x^2, function(x) 1 - x)
  figures <- function(...) unlist(kkt(problem, ...)[5:8], use.names = FALSE)
  expect_equal(figures(1, 2), c(0, 0, 0, 0))
  expect_equal(figures(1, 5), c(3, 0, 0, 0))
  expect_equal(figures(0, 0), c(0, 1, 0, 0))
  expect_equal(figures(1, -1), c(3, 0, 1, 0))
  expect_equal(figures(2, 4), c(0, 0, 0, 4))
})

test_that("linear programs, and functions with a limited domain, are solved", {
  linear <- constrained_problem(function(x) -x[1] - 2 * x[2], function(x) {
    c(-x, sum(x) - 4, x[2] - 3)
  })
  solution <- minimize(linear, c(0, 0))
  expect_equal(c(solution$x, solution$lambda, kkt(solution)$dual), c(1, 3, 0, 0, 1, 1, -7))
  expect_identical(dual_function(linear, c(0, 0, 1, 0.9), start = c(0, 0)), -Inf)
  entropy <- constrained_problem(function(p) sum(p * log(p)), eq = function(p) sum(p) - 1)
  expect_equal(minimize(entropy, c(a = 0.9, b = 0.001, c = 3))$x, c(a = 1, b = 1, c = 1) / 3)
})

test_that("impossible problems and bad functions get clear conditions", {
  solve <- function(..., start = c(1, 1)) minimize(constrained_problem(...), start)
  expect_error(
    solve(function(x) sum(x^2), function(x) c(x[1] + 1, 1 - x[1])),
    class = "karush_error_infeasible"
  )
  expect_error(solve(sum, eq = function(x) sum(x^2) + 1), class = "karush_error_infeasible")
  expect_error(solve(sum), class = "karush_error_unbounded")
  expect_error(solve(sum, function(x) x[1]), class = "karush_error_unbounded")
  expect_error(
    solve(function(x) -x[1], eq = function(x) x[1] - x[2]),
    class = "karush_error_unbounded"
  )
  expect_error(solve(function(x) log(-x[1])), "`objective`.*NaN", class = "karush_error_function")
  expect_error(solve(function(x) x), "1 number", class = "karush_error_function")
  expect_error(
    solve(function(x) sum(x^2), function(x) x[x > 0.5]),
    "`ineq`",
    class = "karush_error_function"
  )
  expect_error(
    lagrangian(constrained_problem(sum, identity), 1:2, 1),
    "`lambda`",
    class = "karush_error_argument"
  )
})

test_that("gradient descent and SGD end in the valley that they start in", {
  withr::local_seed(1)
  slope <- function(x) 4 * x * (x^2 - 1) + 0.3
  wells <- constrained_problem(
    function(x) (x^2 - 1)^2 + 0.3 * x,
    gradient = slope,
    sample_gradient = function(x) slope(x) + rnorm(1)
  )
  roots <- sort(Re(polyroot(c(0.3, -4, 0, 4))))
  for (solver in c("gd", "sgd")) {
    ends <- sapply(c(-1.5, 1.5), function(start) minimize(wells, start, solver = solver)$x)
    expect_equal(ends, roots[-2], tolerance = if (solver == "gd") 1e-5 else 1e-2)
  }
  path <- solver_path(minimize(wells, 1.5, solver = "gd", control = fit_control(step = 0.05)))
  expect_equal(path$x1[2], 1.5 - 0.05 * slope(1.5))
  expect_error(
    minimize(wells, 3, solver = "gd", control = fit_control(step = 1)),
    class = "karush_error_diverged"
  )
})
