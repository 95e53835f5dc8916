for (cost in c(0.01, 1, 1000)) {
  test_that(paste("the certificate equals one computed in plain R, at cost", cost), {
    data <- random_data(500, 4)
    for (kernel in c("radial", "laplace", "polynomial", "linear")) {
      gram <- plain_kernel(data$x, kernel = kernel)
      for (y in list(data$class, data$y)) {
        fit <- (if (is.factor(y)) fit_svm else fit_svr)(
          data$x,
          y,
          kernel = kernel,
          cost = cost,
          scale = FALSE
        )
        plain <- plain_certificate(fit, data$x, y, gram, cost, if (is.factor(y)) 0 else 0.1)
        expect_true(kkt(fit)$converged && plain$feasible)
        expect_equal(
          c(kkt(fit)$primal, kkt(fit)$dual),
          c(plain$primal, plain$dual),
          tolerance = 1e-9
        )
        expect_lt(abs(kkt(fit)$stationarity - plain$violation), 1e-8)
        expect_lt(max(plain$violation, plain$relative_gap), 1e-3)
        expect_lt(plain$mismatch, 1e-7)
        expect_equal(kkt(fit, data$x, y)$primal, plain$primal, tolerance = 1e-9)
      }
    }
  })
}

test_that("the certificate fails on a disturbed model", {
  fit <- fit_svm(two_x, two_y)
  expect_true(kkt(fit, two_x, two_y)$converged)
  shifted <- scaled <- unbalanced <- fit
  shifted$intercepts <- fit$intercepts + 0.01
  scaled$support$beta <- 0.98 * fit$support$beta
  unbalanced$support$beta[1] <- fit$support$beta[1] * (1 - 1e-5)
  for (disturbed in list(shifted, scaled, unbalanced)) {
    expect_false(kkt(disturbed, two_x, two_y)$converged)
  }
  expect_gt(kkt(scaled, two_x, two_y)$gap, 10 * kkt(fit)$gap)

  line <- fit_lm(mpg ~ wt + hp, mtcars)
  expect_true(kkt(line, mtcars)$converged)
  line$w[1] <- line$w[1] * (1 + 1e-7)
  expect_false(kkt(line, mtcars)$converged)
})

test_every_model(
  "the certificate fails on changed data, and follows the rows fitted",
  function(fit) {
    data <- mixed_data()
    data$a[3] <- NA
    model <- fit(y ~ a + log(b) + f, data, weights = count, subset = b > 1.5)
    expect_equal(kkt(model, data)$primal, kkt(model)$primal)
    expect_true(kkt(model, data = data)$converged)
    expect_false(kkt(model, transform(data, y = rev(y)))$converged)
    expect_error(kkt(model, data[1:10, ]), "90 rows", class = "karush_error_new_data")
    expect_error(kkt(model, data[-6]), "\"y\"", class = "karush_error_new_data")
  }
)

test_that("a tolerance of 1e-9 is reached", {
  data <- random_data(3000, 4)
  for (cost in c(1, 100)) {
    proof <- kkt(fit_svr(data$x, data$y, cost = cost, control = tight))
    expect_lte(max(proof$stationarity, proof$relative_gap), 1e-9)
  }
})

test_that("a fit that stops short says so", {
  data <- random_data(500, 4)
  expect_warning(
    fit <- fit_svm(data$x, data$class, control = fit_control(max_iter = 20)),
    "gap.*max_iter",
    class = "karush_warning_not_converged"
  )
  expect_false(kkt(fit)$converged)
  expect_output(print(fit), "NOT certified")
  expect_equal(kkt(fit, data$x, data$class)$gap, kkt(fit)$gap)
})

test_that("a huge cost, or huge unscaled columns, ends in a solution or a warning", {
  data <- random_data(200, 2)
  cases <- list(
    list(data$x, cost = 1e10),
    list(data$x, cost = 1e10, kernel = "linear"),
    list(data$x * 1e4, kernel = "linear"),
    list(data$x * 1e4, kernel = "polynomial")
  )
  for (case in cases) {
    warned <- FALSE
    fit <- withCallingHandlers(
      do.call(fit_svm, c(case, list(y = data$class, scale = FALSE))),
      karush_warning_not_converged = function(condition) {
        warned <<- TRUE
        invokeRestart("muffleWarning")
      }
    )
    expect_identical(kkt(fit)$converged, !warned)
  }
})

test_that("an indefinite kernel claims stationarity only", {
  expect_output(print(fit_svm(two_x, two_y, kernel = "sigmoid")), "stationary only")
  expect_output(
    print(kkt(fit_svm(two_x, two_y, kernel = "polynomial", coef0 = -1))),
    "stationary only"
  )
  expect_output(print(fit_svm(two_x, two_y, kernel = "polynomial")), "Certified optimal")
})
