# What must hold for every model, on seeded random problems.
variants <- list(
  svm = function(x, y, u) fit_svm(x, y$class, u, cost = 3, control = tight),
  linear = function(x, y, u) fit_svm(x, y$class, u, kernel = "linear", control = tight),
  balanced = function(x, y, u) fit_svm(x, y$class, u, class_weights = "balanced", control = tight),
  nu_svm = function(x, y, u) fit_svm(x, y$class, u, nu = 0.3, gamma = 1, control = tight),
  probability = function(x, y, u) fit_svm(x, y$class, u, probability = TRUE, control = tight),
  svr = function(x, y, u) fit_svr(x, y$y, u, kernel = "laplace", control = tight),
  nu_svr = function(x, y, u) fit_svr(x, y$y, u, nu = 0.3, control = tight),
  one_class = function(x, y, u) fit_one_class(x, weights = u, nu = 0.3, control = tight),
  landmarks = function(x, y, u) fit_svm(x, y$class, u, landmarks = 20, control = tight),
  krr = function(x, y, u) fit_krr(x, y$y, u),
  lm = function(x, y, u) fit_lm(x, y$y, u),
  ridge = function(x, y, u) fit_lm(x, y$y, u, lambda = 3, scale = TRUE)
)

for (name in names(variants)) {
  test_that(paste("weight 0 is removal, weight k is k copies, and order is nothing:", name), {
    for (seed in 1:3) {
      data <- random_data(80, 3, seed, classes = 2 + seed %% 2)
      responses <- data.frame(data[c("y", "class")])
      weights <- withr::with_seed(seed, sample(0:3, 80, TRUE))
      predictions <- function(rows, weights = NULL) {
        fit <- variants[[name]](data$x[rows, ], responses[rows, ], weights)
        type <- if (name == "probability") {
          "prob"
        } else if (is.numeric(fitted(fit))) {
          "response"
        } else {
          "decision"
        }
        predict(fit, data$x, type = type)
      }
      expected <- predictions(1:80, weights)
      expect_equal(
        predictions(which(weights > 0), weights[weights > 0]),
        expected,
        tolerance = 1e-9
      )
      expect_equal(predictions(rep(1:80, weights)), expected, tolerance = 1e-6)
      expect_equal(predictions(80:1, rev(weights)), expected, tolerance = 1e-6)
    }
  })
}
