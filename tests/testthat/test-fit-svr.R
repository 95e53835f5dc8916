test_that("the exact example comes out, with its multipliers and slacks", {
  fit <- fit_svr(0:4, c(2, 4, 7, 4, 9), kernel = "linear", cost = 2, epsilon = 1 / 2, scale = FALSE)
  table <- multipliers(fit)
  expect_equal(unname(coef(fit)), c(5 / 2, 3 / 2), tolerance = 1e-10)
  expect_equal(c(kkt(fit)$primal, kkt(fit)$dual), c(65 / 8, 65 / 8), tolerance = 1e-10)
  expect_equal(table$alpha, c(0, 0, 2, 0, 7 / 8), tolerance = 1e-10)
  expect_equal(table$alpha_star, c(7 / 8, 0, 0, 2, 0), tolerance = 1e-10)
  expect_equal(table$mu, 2 - table$alpha)
  expect_equal(table$mu_star, 2 - table$alpha_star)
  expect_equal(table$slack, c(0, 0, 1, 0, 0), tolerance = 1e-10)
  expect_equal(table$slack_star, c(0, 0, 0, 5 / 2, 0), tolerance = 1e-10)
  expect_identical(as.character(table$status), c("free", "zero", "bound", "bound", "free"))
})

test_that("with no free multiplier the intercept is the midpoint of its interval", {
  fit <- fit_svr(
    0:3,
    c(0, 0, 4, 4),
    kernel = "linear",
    cost = 1 / 10,
    epsilon = 1 / 2,
    scale = FALSE
  )
  table <- multipliers(fit)
  expect_equal(unname(coef(fit)), c(7 / 5, 2 / 5), tolerance = 1e-10)
  expect_equal(kkt(fit)$primal, 13 / 25, tolerance = 1e-10)
  expect_identical(table$alpha - table$alpha_star, c(-0.1, -0.1, 0.1, 0.1))
  expect_equal(table$slack + table$slack_star, c(0.9, 1.3, 1.3, 0.9), tolerance = 1e-10)
})

test_that("a constant response, or a tube that holds every row, gives the constant model", {
  for (kernel in c("radial", "linear")) {
    constant <- fit_svr(two_x, rep(7, 100), kernel = kernel)
    expect_equal(predict(constant, two_x), rep(7, 100))
    wide <- fit_svr(mpg ~ ., mtcars, epsilon = 100, kernel = kernel)
    expect_equal(predict(wide, mtcars), rep(mean(range(mtcars$mpg)), 32))
    expect_true(kkt(constant)$converged && kkt(wide)$converged)
  }
})

test_that("a tiny or offset response is fitted as accurately, relative to its spread", {
  data <- random_data(200, 3)
  expected <- predict(fit_svr(data$x, data$y, scale = FALSE, control = tight), data$x)
  tiny <- fit_svr(data$x, data$y * 1e-6, cost = 1e-6, epsilon = 1e-7, scale = FALSE)
  expect_equal(predict(tiny, data$x) * 1e6, expected, tolerance = 2e-3)
  offset <- fit_svr(data$x, data$y + 1e9, scale = FALSE, control = tight)
  expect_equal(predict(offset, data$x) - 1e9, expected, tolerance = 1e-5)
})

test_that("fitted values, residuals and coefficients are in the user's units", {
  fit <- fit_svr(mpg ~ wt + hp, mtcars, kernel = "linear")
  expect_equal(fitted(fit), predict(fit, mtcars))
  expect_equal(residuals(fit), mtcars$mpg - fitted(fit))
  expect_equal(drop(cbind(1, mtcars$wt, mtcars$hp) %*% coef(fit)), fitted(fit))
  origin <- fit_svr(mpg ~ wt + hp, mtcars, kernel = "linear", intercept = FALSE)
  expect_equal(predict(origin, c(wt = 0, hp = 0)), 0)
})

test_that("a cost so large that the tube holds every row is certified", {
  withr::local_seed(1)
  x <- matrix(rnorm(200, sd = 1000), 20)
  y <- rnorm(20)
  fit <- fit_svr(x, y, kernel = "polynomial", cost = 1e5, epsilon = 0.2, scale = FALSE)
  expect_true(kkt(fit)$converged)
  errors <- abs(y - predict(fit, x))
  expect_lte(max(errors), 0.2)
  expect_equal(errors[fit$support$rows], rep(0.2, length(fit$support$rows)), tolerance = 1e-6)
})
