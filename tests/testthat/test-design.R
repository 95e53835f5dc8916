data <- mixed_data()
x <- as.matrix(data[c("a", "b", "count")])

test_every_model("a constant column or a factor with one level changes nothing", function(fit) {
  expected <- score(fit(x, data$y), x)
  padded <- cbind(x, k = 1)
  expect_equal(score(suppressWarnings(fit(padded, data$y)), padded), expected, tolerance = 1e-6)
  single <- transform(data, one = "same")
  expect_equal(score(fit(y ~ a + one + b + count, single), single), expected, tolerance = 1e-6)
})

test_every_model("the order of rows, terms and levels changes nothing", function(fit) {
  expected <- score(fit(y ~ a + f + b:g, data), data)
  reordered <- transform(data[90:1, ], f = factor(f, rev(levels(f))))
  expect_equal(score(fit(y ~ g:b + f + a, reordered), data), expected, tolerance = 1e-6)
})

test_every_model("weight 0 equals removal, and weight k equals k copies", function(fit) {
  data$count[data$f == "mid"] <- 0
  data$a[data$count == 0][1] <- 1e300
  copies <- data[rep(1:90, data$count), ]
  weighted <- fit(y ~ a + b + f, data, weights = count)
  expect_equal(score(weighted, copies), score(fit(y ~ a + b + f, copies), copies), tolerance = 1e-6)
  expect_identical(nobs(weighted), sum(data$count > 0))
  expect_identical(unname(is.na(fitted(weighted))), data$f == "mid")
  expect_true(all(multipliers(weighted)$alpha[data$count == 0] == 0))
})

test_that("weights that sum to 1 scale the columns as equal weights do", {
  shares <- fit_svr(x, data$y, rep(1 / 90, 90), cost = 90, control = tight)
  expect_equal(
    predict(shares, x),
    predict(fit_svr(x, data$y, control = tight), x),
    tolerance = 1e-6
  )
})

test_that("long unscaled rows keep their distances", {
  far <- rbind(x, x + 1e8)
  fit <- fit_svr(far, c(data$y, -data$y), scale = FALSE, control = tight)
  plain <- plain_certificate(fit, far, c(data$y, -data$y), plain_kernel(far), 1, 0.1)
  expect_lt(plain$mismatch, 1e-6)
})

test_that("columns of every usual type work, and keep their names", {
  skip_if_not_installed("tibble")
  skip_if_not_installed("data.table")
  odd <- data.frame(
    "a b" = data$a,
    "{x}" = data$count > 3,
    when = as.Date("2021-05-01") + data$count,
    `stop("!")` = data$g,
    y = data$y,
    check.names = FALSE
  )
  peer <- lm(y ~ ., odd)
  for (table in list(odd, tibble::as_tibble(odd), data.table::as.data.table(odd))) {
    fit <- fit_lm(y ~ ., table)
    expect_equal(coef(fit), setNames(coef(peer), gsub("`", "", names(coef(peer)))))
    expect_equal(predict(fit, table), fitted(peer))
    expect_true(kkt(fit_svr(y ~ ., table), table)$converged)
  }
  expect_named(coef(fit_svr(odd["a b"], odd$y, kernel = "linear")), c("(Intercept)", "a b"))
  expect_error(predict(fit, odd[-2]), "{x}", fixed = TRUE)
})

test_every_model("missing values follow na.action, and are an error in x and y", function(fit) {
  holed <- data
  holed$a[4] <- holed$y[11] <- holed$count[20] <- NA
  omitted <- fit(y ~ a + b, holed)
  expect_equal(score(omitted, data), score(fit(y ~ a + b, data[-c(4, 11), ]), data))
  expect_output(print(omitted), "2 rows with missing values")
  expect_identical(multipliers(omitted)$row, (1:90)[-c(4, 11)])
  excluded <- fit(y ~ a + b, holed, na.action = na.exclude)
  expect_identical(unname(which(is.na(fitted(excluded)))), c(4L, 11L))
  expect_identical(unname(which(is.na(residuals(excluded)))), c(4L, 11L))
  expect_error(fit(y ~ a + b, holed, na.action = na.fail), "\"a\"", class = "karush_error_data")
  expect_error(fit(holed[1:2], data$y), "\"a\": row 4", class = "karush_error_data")
  expect_error(fit(x, holed$y), "row 11", class = "karush_error_data")
})

test_every_model(
  "a formula takes 20,000 columns, and gives the matrix method's model",
  function(fit) {
    wide <- random_data(30, 20000)
    table <- data.frame(wide$x, y = wide$y + 3, id = 1:30)
    suppressWarnings({
      expect_equal(score(fit(y ~ . - id, table), table), score(fit(wide$x, table$y), wide$x))
    })
  }
)

test_that("formulas give the columns that model.matrix() gives", {
  data$flag <- data$count > 3
  data$grade <- cut(data$b, 3, ordered_result = TRUE)
  data$pair <- cbind(one = data$a^2, two = sqrt(data$b))
  formulas <- list(
    y ~ 1,
    y ~ a + f,
    y ~ f + a - 1,
    y ~ 0 + a + g + f,
    y ~ -1 + flag + a,
    y ~ a * f,
    y ~ f * g,
    y ~ a:f,
    y ~ f / a,
    y ~ (a + b + g)^2,
    y ~ 0 + f:g,
    y ~ 0 + b + a:f,
    y ~ grade + pair,
    y ~ pair:f,
    log(b) ~ . - pair - grade,
    y ~ a + b - a + count + a,
    y ~ a + a,
    y ~ poly(a, 2) * g,
    y ~ 0 + a + 1,
    y ~ C(f, contr.sum)
  )
  for (formula in formulas) {
    fit <- fit_lm(formula, data)
    expect_equal(coef(fit), coef(lm(formula, data)), label = deparse1(formula))
    expect_equal(coef(fit_lm(formula(fit), data)), coef(fit))
  }
})

test_that("the formula may be named, update() refits, and subset picks rows", {
  expected <- coef(lm(y ~ a, data, subset = g == "u"))
  expect_equal(coef(fit_lm(data = data, formula = y ~ a, subset = g == "u")), expected)
  expect_equal(coef(data |> fit_lm(formula = y ~ a, subset = which(g == "u"))), expected)
  both <- fit_lm(y ~ ., data[c("y", "a", "g")])
  expect_equal(coef(update(both, . ~ . - g, subset = g == "u")), expected)
})
