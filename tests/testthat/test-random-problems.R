test_that("random awkward problems are solved, or say that they were not", {
  outcomes <- vapply(1:200, function(seed) random_outcome(random_problem(seed)), "")
  expect_identical(which(outcomes %in% c("false", "silent")), integer())
  expect_gt(mean(outcomes == "converged"), 0.97)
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
