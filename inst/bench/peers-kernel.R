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

kernlab_fit <- function(data, kernel = "radial", cost = 1, ...) {
  gamma <- 1 / ncol(data$x)
  kernel <- switch(
    kernel,
    radial = kernlab::rbfdot(gamma),
    laplace = kernlab::laplacedot(gamma),
    linear = kernlab::vanilladot(),
    polynomial = kernlab::polydot(3, gamma, 0),
    sigmoid = kernlab::tanhdot(gamma, 0)
  )
  kernlab::ksvm(
    data$x,
    data$y,
    kernel = kernel,
    C = cost,
    scaled = FALSE,
    fit = FALSE,
    cache = 1000,
    ...
  )
}

onedal_contender <- function(data, cost, precision = "float64", n_predicted = 0) {
  python_contender(
    if (is.factor(data$y)) "svc" else "svr",
    data,
    c(cost, precision, n_predicted),
    function(values) {
      rows <- values[1 + seq_len(values[1])]
      coefs <- matrix(values[-seq_len(1 + values[1])], length(rows))
      if (n_predicted > 0) NA else libsvm_objective(data, rows, coefs, "radial")
    }
  )
}

kernel_contenders <- function(data, kernel = "radial", cost = 1) {
  dense <- is.matrix(data$x)
  list(
    karush = contender(
      function() karush_kernel_fit(data, kernel = kernel, cost = cost),
      function(fit) -sum(kkt(fit)$dual)
    ),
    e1071 = if (kernel != "laplace") {
      contender(
        function() e1071_fit(data, kernel = kernel, cost = cost),
        function(fit) libsvm_objective(data, fit$index, fit$coefs, kernel),
        "e1071"
      )
    },
    kernlab = if (dense) {
      contender(function() kernlab_fit(data, kernel, cost), function(fit) sum(fit@obj), "kernlab")
    },
    oneDAL = if (dense && kernel == "radial") onedal_contender(data, cost),
    "oneDAL float" = if (dense && kernel == "radial") onedal_contender(data, cost, "float32")
  )
}

# The cost of each set that the radial fits and predictions use.
radial_costs <- c(
  spam = 1,
  letter2 = 10,
  letter = 10,
  friedman1 = 1,
  threenorm = 1,
  cadata = 1,
  pendigits = 1,
  cpusmall = 1,
  satellite = 1,
  dna = 1
)
