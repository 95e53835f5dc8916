# Each awkward input, for every model through every interface. Cases that belong to formulas alone
# are in test-design.R and test-design-new-data.R.
skip_if_not_installed("Matrix")

data <- random_data(60, 3)
x <- data$x * (data$x > -0.3)

models <- list(
  lm = list(fit_lm, data$y),
  ridge = list(fit_lm, data$y, lambda = 1, scale = TRUE),
  cg = list(fit_lm, data$y, solver = "cg"),
  krr = list(fit_krr, data$y),
  svr = list(fit_svr, data$y),
  linear_svr = list(fit_svr, data$y, kernel = "linear"),
  nu_svr = list(fit_svr, data$y, nu = 0.5),
  svm = list(fit_svm, data$class),
  linear_svm = list(fit_svm, data$class, kernel = "linear"),
  classes = list(fit_svm, cut(data$y, 3), probability = TRUE),
  landmarks = list(fit_svm, data$class, landmarks = 12),
  one_class = list(fit_one_class, NULL)
)
interfaces <- list(
  matrix = identity,
  sparse = function(x) methods::as(x, "CsparseMatrix"),
  data_frame = as.data.frame,
  formula = as.data.frame
)

for (model in names(models)) {
  for (interface in names(interfaces)) {
    as_input <- interfaces[[interface]]
    response <- models[[model]][[2]]
    fit <- function(x, rows = seq_len(nrow(x)), y = response[rows], ...) {
      input <- as_input(x[rows, , drop = FALSE])
      given <- if (interface != "formula") {
        list(input, y)
      } else if (is.null(y)) {
        list(~., input)
      } else {
        list(y ~ ., input)
      }
      settings <- utils::modifyList(models[[model]][-(1:2)], list(..., control = tight))
      withCallingHandlers(
        do.call(models[[model]][[1]], c(given, settings)),
        karush_warning_rank_deficient = function(warning) invokeRestart("muffleWarning")
      )
    }
    scores <- function(fit, x) {
      unname(cbind(predict(
        fit,
        as_input(x),
        type = if (is.numeric(response)) "response" else "decision"
      )))
    }
    label <- paste0(model, ", ", interface)

    test_that(paste("awkward new data:", label), {
      fitted <- fit(x)
      expected <- scores(fitted, x)
      expect_identical(scores(fitted, x[, 3:1]), expected)
      expect_identical(scores(fitted, cbind(unused = NA, x)), expected)
      expect_identical(scores(fitted, replace(x, 2, NA)), expected + c(0, NA, numeric(58)))
      expect_equal(scores(fitted, x[7, , drop = FALSE]), expected[7, , drop = FALSE])
      expect_identical(
        predict(fitted, as_input(x[0, ])),
        unname(predict(fitted, x))[0],
        ignore_attr = "names"
      )
      expect_error(scores(fitted, x[, -2]), "v2", class = "karush_error_new_data")
    })

    test_that(paste("awkward training data gives the same model:", label), {
      expect_same <- function(changed, ..., tolerance = 1e-6) {
        expect_equal(
          scores(fit(changed, ...), changed),
          scores(fit(x, ...), x),
          tolerance = tolerance
        )
      }
      expect_equal(scores(fit(x, 60:1), x), scores(fit(x), x), tolerance = 1e-6)
      expect_same(cbind(x, z = 1))
      expect_same(x * rep(c(1e200, 1, 1e-200), each = 60))
      for (scale in c(TRUE, FALSE)) {
        expect_same(x + rep(c(0, 1e9, 0), each = 60), scale = scale, tolerance = 1e-5)
      }
      expect_true(all(kkt(fit(x[, 1, drop = FALSE]))$converged))
      expect_true(all(kkt(fit(random_data(60, 400)$x))$converged))
      if (is.numeric(response)) expect_equal(scores(fit(x, y = rep(3, 60)), x), matrix(3, 60))
    })

    test_that(paste("bad training data is an error that names the cause:", label), {
      expect_data_error <- function(code, pattern) {
        expect_error(code, pattern, class = "karush_error_data")
      }
      expect_data_error(fit(replace(x, 65, Inf)), "infinite.*\"v2\": row 5")
      expect_data_error(fit(x, integer()), "no rows")
      expect_data_error(fit(x, weights = c(1, -1, rep(1, 58))), "negative.*row 2")
      expect_data_error(fit(x, weights = 1:3), "3 values.*60 rows")
      expect_data_error(fit(x, weights = numeric(60)), "zero")
      if (!is.null(response)) {
        expect_data_error(fit(x, y = response[-1]), "59 values")
      }
      if (is.factor(response)) {
        expect_data_error(fit(x, y = response[rep(1, 60)]), "one class")
      }
      if (interface == "formula") {
        expect_output(print(fit(replace(x, 4, NA))), "1 row with missing")
      } else {
        expect_data_error(fit(replace(x, 4, NA)), "\"v1\": row 4")
      }
    })
  }
}
