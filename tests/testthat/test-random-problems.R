test_that("random awkward problems are solved, or say that they were not", {
  outcomes <- vapply(1:200, function(seed) random_outcome(random_problem(seed)), "")
  expect_identical(which(outcomes %in% c("false", "silent")), integer())
  expect_gt(mean(outcomes == "converged"), 0.98)
})

test_that("the plain check can fail", {
  for (model in c("svm", "svr", "krr", "lm")) {
    problem <- list(
      model = model,
      arguments = list(
        x = two_x[, -1],
        y = if (model == "svm") factor(two_y == "virginica") else two_x[, 1],
        weights = rep(1, 100),
        intercept = TRUE,
        scale = TRUE
      )
    )
    settings <- switch(
      model,
      svm = list(cost = 1),
      svr = list(cost = 1, epsilon = 0.1),
      list(lambda = 1)
    )
    problem$arguments <- c(problem$arguments, settings, if (model != "lm") list(kernel = "radial"))
    fit <- do.call(paste0("fit_", model), problem$arguments)
    expect_true(passes_plain_check(fit, problem))
    problem$arguments[[names(settings)[1]]] <- 1.1
    expect_false(passes_plain_check(fit, problem))
  }
})

test_that("a certificate that rounding could sway is the one that the data gives again", {
  for (seed in c(18327, 19448, 17352)) {
    problem <- random_problem(seed)
    fit <- suppressWarnings(do.call(paste0("fit_", problem$model), problem$arguments))
    expect_identical(kkt(fit), kkt(fit, problem$arguments$x, problem$arguments$y))
  }
})

test_that("problems that need more than a first try converge", {
  seeds <- c(
    room_for_rounding = 18327,
    damped_steps = 8962,
    tidied_multipliers = 4886,
    narrower_tube = 7282,
    ridge_in_row_space = 3474,
    tiny_sigmoid = 13356,
    distances_of_long_rows = 53253
  )
  for (name in names(seeds)) {
    expect_identical(random_outcome(random_problem(seeds[[name]])), "converged", label = name)
  }
})
