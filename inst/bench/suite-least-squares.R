# Least squares and kernel ridge. The objective is half the residual sum of squares.
loss_of <- function(data) {
  function(fit) {
    coefficients <- if (is.numeric(fit)) fit else stats::coef(fit)
    sum((data$y - coefficients[1] - data$x %*% coefficients[-1])^2) / 2
  }
}

formula_case <- function(data) {
  table <- data.frame(data$x, y = data$y)
  list(
    karush = contender(function() fit_lm(y ~ ., table), loss_of(data)),
    lm = contender(function() stats::lm(y ~ ., table), loss_of(data))
  )
}

matrix_case <- function(data) {
  padded <- cbind(1, data$x)
  list(
    karush = contender(function() fit_lm(data$x, data$y), loss_of(data)),
    RcppEigen = contender(
      function() RcppEigen::fastLmPure(padded, data$y, 2L),
      loss_of(data),
      "RcppEigen"
    ),
    crossprod = contender(
      function() solve(crossprod(padded), crossprod(padded, data$y)),
      loss_of(data)
    ),
    oneDAL = python_contender("lm", data, objective = loss_of(data))
  )
}

sgd_case <- function(data) {
  list(
    karush = contender(function() fit_lm(data$x, data$y, solver = "sgd"), loss_of(data)),
    SGDRegressor = python_contender("sgd", data, objective = loss_of(data))
  )
}

kernel_ridge_case <- function() {
  data <- standardised(generated_data("friedman1", 5000))
  plain <- function() {
    norms <- rowSums(data$x^2)
    factor <- chol(exp(-(outer(norms, norms, `+`) - 2 * tcrossprod(data$x)) / 10) + diag(5000))
    solved <- backsolve(factor, backsolve(factor, cbind(data$y, 1), transpose = TRUE))
    solved[, 1] - solved[, 2] * sum(solved[, 1]) / sum(solved[, 2])
  }
  list(
    karush = contender(function() fit_krr(data$x, data$y), function(fit) sum(residuals(fit)^2) / 2),
    "plain R" = contender(plain, function(residuals) sum(residuals^2) / 2)
  )
}

on_each_shape <- function(name, case) {
  cases <- lapply(least_squares_shapes, function(shape) {
    function() case(linear_data(shape[1], shape[2]))
  })
  stats::setNames(cases, paste(name, names(cases)))
}

c(
  on_each_shape("formula", formula_case),
  on_each_shape("matrix", matrix_case),
  on_each_shape("sgd", sgd_case),
  list("kernel ridge 5000" = kernel_ridge_case)
)
