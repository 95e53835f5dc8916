two <- droplevels(iris[51:150, ])
two_x <- as.matrix(two[1:4])
two_y <- two$Species
tight <- fit_control(tol = 1e-9)

reference_file <- function(...) {
  folder <- Sys.getenv("KARUSH_REFERENCE_DATA")
  testthat::skip_if(!nzchar(folder), "KARUSH_REFERENCE_DATA is not set")
  file.path(folder, ...)
}

reference_set <- function(name) {
  testthat::skip_if_not_installed("Matrix")
  readRDS(reference_file("svm", paste0(name, ".rds")))
}

# Overlapping classes, and a smooth response with noise.
random_data <- function(n, p, seed = 1, classes = 2) {
  withr::local_seed(seed)
  x <- matrix(stats::rnorm(n * p), n, p, dimnames = list(NULL, paste0("v", seq_len(p))))
  y <- sin(2 * x[, 1]) + x[, p] + stats::rnorm(n, sd = 0.5)
  list(x = x, y = y, class = cut(rank(y), classes, labels = letters[seq_len(classes)]))
}

mixed_data <- function(n = 90, seed = 1) {
  withr::local_seed(seed)
  data <- data.frame(
    a = stats::rnorm(n),
    b = stats::runif(n, 1, 5),
    count = stats::rpois(n, 4),
    f = factor(sample(c("low", "mid", "high"), n, TRUE)),
    g = sample(c("u", "v"), n, TRUE)
  )
  data$y <- data$a + log(data$b) + as.integer(data$f) + stats::rnorm(n, sd = 0.3)
  data
}

# Every model as a function of a numeric response, so that one test serves all.
every_model <- list(
  lm = function(...) fit_lm(...),
  krr = function(...) fit_krr(...),
  svr = function(...) fit_svr(..., control = tight),
  linear_svr = function(...) fit_svr(..., kernel = "linear", control = tight),
  nu_svr = function(...) fit_svr(..., nu = 0.4, control = tight),
  svm = function(x, y, ...) {
    if (inherits(x, "formula")) {
      x[[2]] <- bquote(.(x[[2]]) > 3)
      return(fit_svm(x, y, ..., control = tight))
    }
    fit_svm(x, y > 3, ..., control = tight)
  }
)

score <- function(fit, newdata) {
  unname(
    if (inherits(fit, "karush_svm")) {
      predict(fit, newdata, type = "decision")
    } else {
      predict(fit, newdata)
    }
  )
}

test_every_model <- function(description, check) {
  for (name in names(every_model)) {
    testthat::test_that(paste0(description, ": ", name), {
      check(every_model[[name]])
    })
  }
}

# Newer versions of glmnet warn that `thresh` has moved, but still use it.
glmnet_ridge <- function(...) suppressWarnings(glmnet::glmnet(..., alpha = 0, thresh = 1e-20))
