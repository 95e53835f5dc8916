data <- mixed_data()
x <- as.matrix(data[c("a", "b", "count")])

test_every_model("columns are matched by name, and by position only without names", function(fit) {
  for (model in list(fit(x, data$y), fit(y ~ a + b + count, data), fit(data[1:3], data$y))) {
    expected <- score(model, x)
    expect_identical(score(model, x[, 3:1]), expected)
    expect_identical(score(model, rev(data)), expected)
    expect_identical(score(model, unname(x)), expected)
    expect_error(predict(model, x[, -2]), "\"b\"", class = "karush_error_new_data")
    expect_error(predict(model, unname(x[, -2])), "2 columns", class = "karush_error_new_data")
    expect_error(predict(model, cbind(x, a = 1)), "more than one", class = "karush_error_new_data")
    expect_error(
      predict(model, transform(data, b = as.character(b))),
      "`b`",
      class = "karush_error_new_data"
    )
  }
  expect_identical(score(fit(unname(x), data$y), data[1:3]), score(fit(x, data$y), x))
})

test_every_model("levels are matched by label", function(fit) {
  for (model in list(fit(y ~ a + f + g, data), fit(y ~ a + as.numeric(f), data))) {
    expected <- score(model, data)
    expect_identical(score(model, transform(data, f = factor(f, rev(levels(f))))), expected)
    expect_identical(score(model, transform(data, f = as.character(f), g = factor(g))), expected)
    expect_identical(score(model, droplevels(data[data$f == "mid", ])), expected[data$f == "mid"])
    expect_error(
      predict(model, transform(data, f = "other")),
      "`f`.*other",
      class = "karush_error_new_data"
    )
  }
})

test_every_model(
  "a missing column is never taken from elsewhere, but a constant is kept",
  function(fit) {
    b <- data$b
    k <- 2
    model <- fit(y ~ a + I(b / k), data)
    expected <- score(fit(y ~ a + I(b / 2), data), data)
    k <- 100
    expect_identical(score(model, cbind(data, k = 5)), expected)
    expect_error(predict(model, data["a"]), "\"b\"", class = "karush_error_new_data")
    expect_error(
      predict(fit(y ~ a + b, data[-2]), data["a"]),
      "\"b\"",
      class = "karush_error_new_data"
    )
  }
)

test_every_model(
  "a missing predictor gives NA in its row, and nothing else matters",
  function(fit) {
    model <- fit(y ~ a + f, data)
    holed <- data
    holed$a[2] <- holed$f[5] <- holed$y[7] <- holed$b[8] <- NA
    expect_identical(score(model, holed), replace(score(model, data), c(2, 5), NA))
    expect_identical(unname(which(is.na(predict(model, holed)))), c(2L, 5L))
    expect_identical(score(model, data.frame(a = NA, f = NA)), NA_real_)
    expect_error(
      predict(model, transform(data, a = 1 / (count - 4))),
      "infinite.*\"a\"",
      class = "karush_error_new_data"
    )
  }
)

test_every_model("one row gives one prediction, and none an empty result", function(fit) {
  model <- fit(x, data$y)
  expect_identical(score(model, x[4, ]), score(model, x)[4])
  expect_identical(unname(predict(model, x[0, ])), unname(predict(model, x))[0])
  curved <- fit(y ~ splines::ns(a, 3) + f, data)
  expect_identical(unname(predict(curved, data[0, ])), unname(predict(curved, data))[0])
  single <- fit(data$a, data$y)
  expect_identical(score(single, data$a[1:3]), score(single, cbind(data$a))[1:3])
})

test_every_model("poly(), scale() and splines keep what they learnt", function(fit) {
  model <- fit(y ~ poly(a, 2) + scale(count) + splines::bs(b, 4), data)
  expect_equal(score(model, data[2:4, ]), score(model, data)[2:4])
  expect_equal(score(model, data[9, ]), score(model, data)[9])
  expect_equal(predict(model, data), fitted(model))
})

test_that("an offset is taken off and put back", {
  new <- mixed_data(10, seed = 2)
  expect_equal(
    predict(fit_lm(y ~ a + offset(2 * b), data), new),
    predict(lm(y ~ a + offset(2 * b), data), new)
  )
  expect_equal(
    predict(fit_svr(y ~ a + offset(2 * b), data), new),
    predict(fit_svr(I(y - 2 * b) ~ a, data), new) + 2 * new$b
  )
  expect_error(fit_svm(g ~ a + offset(b), data), "offset", class = "karush_error_argument")
})

test_every_model("times must keep their kind, and durations are converted", function(fit) {
  timed <- transform(
    data,
    day = as.Date("2020-01-01") + 30 * count,
    wait = as.difftime(b, units = "hours")
  )
  model <- fit(y ~ day + wait, timed)
  expect_equal(
    score(model, transform(timed, wait = as.difftime(60 * b, units = "mins"))),
    score(model, timed)
  )
  expect_error(
    predict(model, transform(timed, day = as.POSIXct(day))),
    "`day`",
    class = "karush_error_new_data"
  )
})

test_every_model(
  "a saved model holds only what it needs, and works in a new process",
  function(fit) {
    skip_if_not_installed("callr")
    model <- local({
      ballast <- runif(1e6)
      power <- 2
      raise <- function(value, times) if (times == 0) 1 else value * raise(value, times - 1)
      bend <- function(value) raise(value, power)
      fit(y ~ bend(a) + splines::ns(b, 3) + f, data)
    })
    file <- withr::local_tempfile()
    saveRDS(model, file, compress = FALSE)
    expect_lt(file.size(file), 5e4)
    elsewhere <- callr::r(
      function(file, data) {
        library(karush)
        predict(readRDS(file), data)
      },
      list(file, data)
    )
    expect_identical(elsewhere, predict(model, data))
  }
)
