# A 5-fold search over 20 pairs of cost and gamma, against the same loop over e1071. The objective
# is the best cross-validated error rate or RMSE.

tuning_case <- function(data, n) {
  data <- some_rows(data, n)
  x <- data$x
  y <- data$y
  folds <- rep_len(1:5, length(y))
  grid <- expand.grid(cost = 4^(-1:3), gamma = 4^(-2:1) / ncol(x))
  score_cell <- function(cost, gamma) {
    mean(vapply(
      1:5,
      function(fold) {
        held <- folds == fold
        fit <- e1071::svm(
          x[!held, ],
          y[!held],
          cost = cost,
          gamma = gamma,
          cachesize = 1000,
          fitted = FALSE
        )
        predicted <- predict(fit, x[held, ])
        if (is.factor(y)) mean(predicted != y[held]) else sqrt(mean((predicted - y[held])^2))
      },
      0
    ))
  }
  list(
    karush = contender(
      function() cv_tune(if (is.factor(y)) fit_svm else fit_svr, x, y, grid = grid, folds = folds),
      function(tuned) min(tuned$results$estimate)
    ),
    e1071 = contender(function() mapply(score_cell, grid$cost, grid$gamma), min, "e1071")
  )
}

sizes <- c(
  spam = 4601,
  letter2 = 5000,
  pendigits = 7494,
  cadata = 4000,
  cpusmall = 4000,
  friedman1 = 3000
)
cases <- Map(function(name, n) function() tuning_case(data_sets[[name]](), n), names(sizes), sizes)
stats::setNames(cases, paste0(names(sizes), ", ", sizes, " rows"))
