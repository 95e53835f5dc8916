# Contenders for kernel fits. The objective is the dual's, as LIBSVM minimises it, summed over the
# pairs of classes.

kernel_values <- function(x, z, kernel, gamma) {
  products <- as.matrix(Matrix::tcrossprod(x, z))
  switch(
    kernel,
    radial = exp(-gamma * (outer(Matrix::rowSums(x^2), Matrix::rowSums(z^2), `+`) - 2 * products)),
    polynomial = (gamma * products)^3,
    sigmoid = tanh(gamma * products),
    linear = products
  )
}

dual_objective <- function(data, rows, beta, kernel) {
  vectors <- data$x[rows, , drop = FALSE]
  pieces <- split(seq_along(rows), seq_along(rows) %/% 500)
  quadratic <- sum(vapply(
    pieces,
    function(piece) {
      sum(
        beta[piece] *
          kernel_values(vectors[piece, , drop = FALSE], vectors, kernel, 1 / ncol(vectors)) %*% beta
      )
    },
    0
  ))
  quadratic /
    2 +
    if (is.factor(data$y)) -sum(abs(beta)) else sum(0.1 * abs(beta) - data$y[rows] * beta)
}

# `rows` are the support vectors, class by class, and `coefs` is in LIBSVM's layout.
libsvm_objective <- function(data, rows, coefs, kernel) {
  if (ncol(coefs) == 1) {
    return(dual_objective(data, rows, coefs[, 1], kernel))
  }
  class <- match(data$y[rows], unique(data$y[rows]))
  sum(utils::combn(max(class), 2, function(pair) {
    beta <- coefs[, pair[2] - 1] * (class == pair[1]) + coefs[, pair[1]] * (class == pair[2])
    dual_objective(data, rows[beta != 0], beta[beta != 0], kernel)
  }))
}

karush_kernel_fit <- function(data, ...) {
  (if (is.factor(data$y)) fit_svm else fit_svr)(data$x, data$y, scale = FALSE, ...)
}

e1071_fit <- function(data, ...) {
  e1071::svm(data$x, data$y, scale = FALSE, cachesize = 1000, fitted = FALSE, ...)
}

kernel_contenders <- function(data, kernel = "radial", cost = 1) {
  list(
    karush = contender(
      function() karush_kernel_fit(data, kernel = kernel, cost = cost),
      function(fit) -sum(kkt(fit)$dual)
    ),
    e1071 = contender(
      function() e1071_fit(data, kernel = kernel, cost = cost),
      function(fit) libsvm_objective(data, fit$index, fit$coefs, kernel),
      package = "e1071"
    )
  )
}
