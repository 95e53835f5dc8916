test_that("probabilities are in level order, and the most probable class is predicted", {
  for (kernel in c("radial", "linear")) {
    for (rows in list(1:150, 51:150, c(1, 51:150))) {
      flowers <- transform(
        iris[rows, ],
        Species = factor(Species, c("virginica", "setosa", "versicolor"))
      )
      fit <- fit_svm(Species ~ ., flowers, kernel = kernel, probability = TRUE)
      probabilities <- predict(fit, flowers, type = "prob")
      expect_identical(colnames(probabilities), levels(flowers$Species))
      expect_equal(rowSums(probabilities), rep(1, length(rows)))
      expect_identical(as.integer(predict(fit, flowers)), max.col(probabilities, "first"))
      expect_identical(fitted(fit), predict(fit, flowers))
      expect_gt(mean(probabilities[cbind(seq_along(rows), flowers$Species)]), 0.8)
    }
  }
  expect_true(all(is.na(predict(fit, replace(flowers[1, ], 1, NA), type = "prob"))))
  expect_identical(dim(predict(fit, flowers[0, ], type = "prob")), c(0L, 3L))
  expect_error(
    predict(fit_svm(two_x, two_y), two_x, type = "prob"),
    "probability = TRUE",
    class = "karush_error_model"
  )
})

test_that("calibration never reverses the score, even on noise", {
  for (seed in 1:20) {
    x <- random_data(24, 3, seed)$x
    fit <- fit_svm(x, rep(1:2, 12), cost = 10^(seed %% 5 - 3), probability = TRUE)
    expect_false(is.unsorted(predict(fit, x, type = "prob")[order(score(fit, x)), 2]))
  }
})

test_that("the curve is a logistic regression, and coupling recovers consistent pairs", {
  data <- random_data(200, 1)
  positive <- data$class == "b"
  targets <- ifelse(positive, 101 / 102, 1 / 102)
  expected <- unname(coef(glm(targets ~ data$x, family = quasibinomial())))
  task <- list(
    n = 200,
    n_classes = 2,
    intercept = TRUE,
    epsilon = 0,
    nu = 0,
    unit = 1,
    bounds = rep(1, 200),
    classes = as.integer(positive)
  )
  expect_equal(
    drop(native(ffi_fit_curves, task = task, scores = data$x)),
    expected,
    tolerance = 1e-6
  )

  truth <- c(0.1, 0.2, 0.3, 0.4)
  pairs <- with(class_pairs(4), truth[positive] / (truth[positive] + truth[negative]))
  coupled <- native(
    ffi_class_probabilities,
    scores = qlogis(pairs),
    calibration = rep(c(0, 1), 6),
    n = 1,
    n_classes = 4
  )
  expect_equal(drop(coupled), truth)
})

test_that("held-out log loss is as good as e1071's", {
  skip_if_not_installed("e1071")
  skip_if_not_installed("MASS")
  withr::local_seed(1)
  log_loss <- function(probabilities) {
    -mean(log(probabilities[cbind(1:332, match(MASS::Pima.te$type, colnames(probabilities)))]))
  }
  peer <- e1071::svm(type ~ ., MASS::Pima.tr, probability = TRUE)
  ours <- predict(
    fit_svm(type ~ ., MASS::Pima.tr, probability = TRUE),
    MASS::Pima.te,
    type = "prob"
  )
  expect_lt(
    log_loss(ours),
    1.03 * log_loss(attr(predict(peer, MASS::Pima.te, probability = TRUE), "probabilities"))
  )
})

test_that("each row is calibrated on its score from an ordinary fit to the other folds", {
  skip_if_not_installed("Matrix")
  x <- scale(as.matrix(iris[1:4])) * (as.matrix(iris[1:4]) > 1.5)
  cases <- list(
    list(x = x),
    list(x = x, kernel = "linear"),
    list(x = Matrix::Matrix(x * (x > 0), sparse = TRUE), kernel = "linear"),
    list(x = x, kernel = "polynomial", intercept = FALSE, weights = rep(1:2, 75))
  )
  control <- fit_control(tol = 1e-9)
  for (case in cases) {
    fit_rows <- function(rows) {
      case$x <- case$x[rows, ]
      case$weights <- case$weights[rows]
      do.call(fit_svm, c(case, list(y = iris$Species[rows], scale = FALSE, control = control)))
    }
    fit <- fit_rows(1:150)
    design <- new_design(
      xy_frame(case$x, iris$Species, case$weights),
      class_response,
      fit$intercept
    )
    folds <- calibration_folds(fit, design, 5L)
    expected <- matrix(NA_real_, 150, 2)
    for (fold in 1:5) {
      held <- which(folds == fold)
      scores <- predict(fit_rows(-held), case$x[held, ], type = "decision")
      pairs <- rbind(1:2, c(1, 3), 2:3)[iris$Species[held], ]
      expected[held, ] <- scores[cbind(seq_along(held), c(pairs))]
    }
    expect_equal(held_out_scores(fit, design, control), expected, tolerance = 1e-6)
  }
})
