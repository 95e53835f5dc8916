test_that("the number of threads does not change a result", {
  data <- random_data(4000, 12, classes = 4)
  fits <- function(threads) {
    control <- fit_control(threads = threads)
    withr::local_options(karush.threads = threads)
    models <- list(
      fit_svr(data$x, data$y, control = control),
      fit_svm(data$x, data$class, control = control),
      fit_lm(data$x, data$y, control = control),
      fit_lm(data$x, data$y, solver = "qr", control = control)
    )
    lapply(models, function(model) list(coef(model), kkt(model), predict(model, data$x)))
  }
  expect_identical(fits(1), fits(2))
})

test_that("a long fit can be interrupted, and R works afterwards", {
  skip_on_cran()
  skip_on_os("windows")
  skip_if_not_installed("callr")
  session <- callr::r_session$new()
  withr::defer(session$close())
  session$run(function() requireNamespace("karush"))
  for (classes in c(2, 4)) {
    session$call(
      function(classes) {
        x <- matrix(stats::rnorm(1e6), ncol = 10)
        tryCatch(
          karush::fit_svm(x, seq_len(nrow(x)) %% classes, cost = 1e4),
          interrupt = function(condition) "stopped"
        )
      },
      list(classes)
    )
    Sys.sleep(0.7)
    session$interrupt()
    expect_identical(session$poll_process(20000), "ready")
    expect_identical(session$read()$result, "stopped")
  }
  expect_true(session$run(function() {
    all(karush::kkt(karush::fit_svm(Species ~ ., iris))$converged)
  }))
})

test_that("a model whose vectors were cut short is refused before it is read", {
  fit <- fit_svm(Species ~ ., iris)
  for (field in list(
    c("support", "beta"),
    c("support", "classes"),
    c("scaling", "centers"),
    "intercepts"
  )) {
    damaged <- fit
    damaged[[field]] <- damaged[[field]][-1]
    expect_error(predict(damaged, iris), field[length(field)], class = "karush_error_model")
  }
})

test_that("values past the range of a double are an error", {
  expect_error(
    fit_svm(two_x * 1e200, two_y, kernel = "polynomial", scale = FALSE),
    "scale = TRUE",
    class = "karush_error_numerical"
  )
})
