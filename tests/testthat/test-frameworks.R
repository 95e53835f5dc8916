test_that("the tidiers equal broom's on lm", {
  skip_if_not_installed("broom")
  loadNamespace("broom")
  formula <- Ozone ~ Wind * factor(Month)
  fit <- fit_lm(formula, airquality, weights = Day)
  peer <- lm(formula, airquality, weights = Day)
  expect_equal(tidy(fit, conf.int = TRUE), tidy(peer, conf.int = TRUE))
  expect_equal(glance(fit)[names(glance(peer))], glance(peer), ignore_attr = TRUE)
  columns <- c(".fitted", ".resid", ".hat", ".sigma", ".cooksd", ".std.resid")
  expect_equal(augment(fit, airquality)[columns], augment(peer)[columns], ignore_attr = TRUE)
  new <- airquality[1:4, ]
  expect_equal(
    augment(fit, newdata = new, se_fit = TRUE, interval = "confidence"),
    augment(peer, newdata = new, se_fit = TRUE, interval = "confidence"),
    ignore_attr = TRUE
  )
})

test_that("the tidiers describe kernel models, with the certificate", {
  fit <- fit_svm(Species ~ ., iris, kernel = "linear", probability = TRUE)
  expect_identical(tidy(fit)$estimate, as.vector(coef(fit)))
  expect_identical(tidy(fit)$pair[6], "virginica/setosa")
  expect_identical(
    as.list(glance(fit)[c("nobs", "primal", "converged")]),
    list(nobs = 150L, primal = sum(kkt(fit)$primal), converged = TRUE)
  )
  expect_identical(augment(fit, iris)$.prob_setosa, predict(fit, iris, type = "prob")[, 1])
  curve <- fit_svr(log(mpg) ~ wt, mtcars)
  expect_equal(augment(curve, newdata = mtcars)$.resid, augment(curve)$.resid)
})

test_that("robust standard errors equal those from lm", {
  for (package in c("sandwich", "lmtest")) {
    skip_if_not_installed(package)
  }
  air <- airquality
  fit <- fit_lm(Ozone ~ Wind + Solar.R, air, weights = Day, na.action = na.exclude)
  peer <- lm(Ozone ~ Wind + Solar.R, air, weights = Day, na.action = na.exclude)
  for (type in c("HC0", "HC1", "HC2", "HC3")) {
    expect_equal(sandwich::vcovHC(fit, type), sandwich::vcovHC(peer, type))
  }
  for (type in c("HC0", "HC1")) {
    expect_equal(sandwich::vcovCL(fit, ~Month, type), sandwich::vcovCL(peer, ~Month, type))
  }
  expect_equal(lmtest::coeftest(fit, sandwich::vcovHC), lmtest::coeftest(peer, sandwich::vcovHC))
  expect_error(sandwich::vcovHC(update(fit, lambda = 1)), class = "karush_error_model")
})

test_that("caret tunes each model, and its scores are those of the plain fits", {
  skip_on_cran()
  withr::local_envvar(TZ = "UTC")
  withr::local_options(warnPartialMatchDollar = FALSE)
  skip_if_not_installed("caret")
  training <- list(odd = seq(1L, 99L, 2L), even = seq(2L, 100L, 2L))
  train <- function(model, y, probabilities = FALSE, ...) {
    control <- caret::trainControl("cv", index = training, classProbs = probabilities)
    suppressPackageStartupMessages(caret::train(
      two_x[, -1],
      y,
      method = caret_model(model),
      trControl = control,
      tuneLength = 2,
      ...
    ))
  }
  for (model in c("svr", "krr", "lm")) {
    trained <- train(model, two_x[, 1], intercept = FALSE)
    errors <- sapply(training, function(rows) {
      fit <- do.call(
        paste0("fit_", model),
        c(list(two_x[rows, -1], two_x[rows, 1], intercept = FALSE), trained$bestTune)
      )
      sqrt(mean((predict(fit, two_x[-rows, ]) - two_x[-rows, 1])^2))
    })
    expect_equal(min(trained$results$RMSE), mean(errors))
  }
  classifier <- train("svm", two_y, probabilities = TRUE)
  expect_named(predict(classifier, two_x, type = "prob"), levels(two_y))
  expect_gt(mean(predict(classifier, two_x) == two_y), 0.9)
})

test_that("a long fit shows its progress, with the gap left", {
  withr::local_options(
    cli.progress_show_after = 0,
    cli.dynamic = FALSE,
    cli.progress_handlers_only = "cli"
  )
  data <- random_data(6000, 8)
  shown <- capture_messages(suppressWarnings(fit_svr(
    data$x,
    data$y,
    cost = 1e4,
    control = fit_control(progress = TRUE, max_time = 0.6)
  )))
  expect_match(paste(shown, collapse = ""), "gap left")
})
