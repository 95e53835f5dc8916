#' Support vector machine
#'
#' Fits the soft-margin classifier. With labels \eqn{y_i = \pm 1} and row weights \eqn{u_i} it
#' minimises
#' \deqn{\frac{1}{2} \|w\|^2 + \mathrm{cost} \sum_i u_i \xi_i}{|w|^2 / 2 + cost * sum(u * xi)}
#' subject to \eqn{y_i (w^\top \phi(x_i) + b) \ge 1 - \xi_i}{y * (w'phi(x) + b) >= 1 - xi} and
#' \eqn{\xi_i \ge 0}{xi >= 0}. On numeric data, the same `cost` and `gamma` give the model of
#' `e1071::svm()`.
#'
#' The second level of the response is +1, as in [glm()]. More than two classes are fitted one
#' against one, and the class with most wins is predicted; a tie goes to the larger total score. A
#' class with no rows or no weight is left out of the fit, and kept as a level. The limit is 1,000
#' classes.
#'
#' @section Kernels:
#' | `kernel` | Value for rows `x` and `z` |
#' |---|---|
#' | `"linear"` | `sum(x * z)` |
#' | `"polynomial"` | `(gamma * sum(x * z) + coef0)^degree` |
#' | `"radial"` | `exp(-gamma * sum((x - z)^2))` |
#' | `"sigmoid"` | `tanh(gamma * sum(x * z) + coef0)` |
#' | `"laplace"` | `exp(-gamma * sqrt(sum((x - z)^2)))` |
#'
#' The sigmoid kernel, and the polynomial with a negative `coef0`, need not be positive
#' semidefinite. Their problems may have several stationary points, and the certificate claims only
#' that the fit is one of them.
#'
#' @section Solvers:
#' Every solver minimises the same objective and leaves the intercept unpenalised. [summary()] names
#' the one used. Sparse input is never made dense, also with `scale = TRUE`.
#'
#' | Solver | Chosen for | Time |
#' |---|---|---|
#' | kernel dual | other kernels; linear with few rows and many columns | square of the rows |
#' | interior point | linear with under 2,000 columns, or 5,000 if dense | linear in the rows |
#' | coordinate descent | linear with more sparse columns | linear in the entries |
#'
#' Where coordinate descent makes slow progress, the kernel dual finishes its work.
#'
#' @param formula A formula with the response on its left.
#' @param data A data frame or list that has the formula's variables.
#' @param x A numeric matrix, sparse Matrix, data frame or vector of predictors. [karush-data] says
#'   how it is read.
#' @param y The classes: a factor, or a character, logical or whole-number vector.
#' @param weights A numeric vector of row weights, none negative, or `NULL`. With a formula it may
#'   be a column of `data`.
#' @param subset A logical, integer or character vector that picks rows of `data`.
#' @param na.action A function, or its name, that deals with missing values. The default is
#'   `getOption("na.action")`.
#' @param ... The formula method passes these to the default method, which takes no others.
#' @param kernel A string: one of the names under "Kernels".
#' @param cost A positive number: the price of a unit of slack. For [fit_svm()] it may be `Inf`, the
#'   hard margin, which is a `karush_error_not_separable` if no margin exists.
#' @param gamma A positive number, or `NULL` for 1 over the number of columns. Constant columns that
#'   `scale = TRUE` leaves out are not counted.
#' @param degree A whole number from 1 to 100, for the polynomial kernel.
#' @param coef0 A number, for the polynomial and sigmoid kernels.
#' @param intercept `TRUE` or `FALSE`. `FALSE`, or `0 +` in the formula, drops `b`. It is never
#'   penalised.
#' @param scale `TRUE` or `FALSE`: whether to standardise the numeric columns.
#' @param control A list from [fit_control()].
#' @return A model of class `karush_svm`. See [predict.karush_svm()], [kkt()], [multipliers()],
#'   [coef.karush_kernel()] and [karush-methods].
#' @examples
#' fit <- fit_svm(Species ~ ., iris)
#' fit
#' table(iris$Species, fitted(fit))
#'
#' fit_svm(as.matrix(mtcars[c("wt", "hp")]), mtcars$am, kernel = "linear", cost = 10)
#' @export
fit_svm <- function(x, ...) {
  UseMethod("fit_svm", dispatch_object(x, ...))
}

#' @rdname fit_svm
#' @export
fit_svm.formula <- function(formula, data, weights, subset, na.action, ...) {
  fit_svm.default(
    formula_input(
      formula,
      data,
      rlang::enquo(weights),
      rlang::enquo(subset),
      na.action,
      match.call()
    ),
    ...
  )
}

#' @rdname fit_svm
#' @export
fit_svm.default <- function(
  x,
  y,
  weights = NULL,
  ...,
  kernel = "radial",
  cost = 1,
  gamma = NULL,
  degree = 3,
  coef0 = 0,
  intercept = TRUE,
  scale = TRUE,
  control = fit_control()
) {
  check_no_dots(...)
  local_control(control)
  kernel <- new_kernel(kernel, gamma, degree, coef0)
  cost <- check_number(cost, above = 0, infinite = TRUE)
  scale <- check_flag(scale)
  design <- new_design(training_frame(x, y, weights), class_response, intercept)
  if (!is.null(design$offset)) {
    abort("argument", "A classifier cannot use {.code offset()}.")
  }

  model <- design$model
  model$call <- model_call("fit_svm", x, match.call())
  model$classes <- present_classes(design$y, response_name(model$layout))
  model$cost <- cost
  model$response <- list(center = 0, scale = 1, unit = 1)
  model <- solve_support_vectors(add_kernel(model, design, kernel, scale), design, control)
  model$fitted <- training_classes(model, design)
  new_model(model, c("karush_svm", "karush_support_vector", "karush_kernel"))
}

# The row table of each row's label, -1 or +1, in its problems.
label_table <- function(model, y) {
  2 * outer(fitted_class(model, y), seq_len(n_classes(model) - 1), `>`) - 1
}

# A row that wins all its own pairs has more votes than any other class can get, so only the
# remaining rows need the other pairs' scores.
training_classes <- function(model, design) {
  used <- used_rows(model$weights)
  scores <- only_used(model$scores, used)
  if (n_classes(model) == 2) {
    winners <- 1L + (as.vector(scores) > 0)
  } else {
    winners <- fitted_class(model, design$y)
    unsure <- which(
      .rowSums(scores * label_table(model, design$y) <= 0, nrow(scores), ncol(scores)) > 0
    )
    winners[unsure] <- vote(model, predictor_rows(design$x, unsure))
  }
  if (!is.null(used)) {
    ignored <- replace(vote(model, design$ignored$x), incomplete_rows(design$ignored$x), NA)
    winners <- join_rows(winners, ignored, used)
  }
  as_classes(model, winners)
}

vote <- function(model, x) {
  by_row_pieces(x, n_problems(model), function(piece, rows) {
    native(
      ffi_svm_vote,
      scores = decision_values(model, piece),
      n = piece$n,
      n_classes = n_classes(model)
    )
  })
}

as_classes <- function(model, winners) {
  `attributes<-`(model$classes[winners], attributes(model$y))
}

#' Predict from a kernel model
#'
#' @param object A model from [fit_svm()], [fit_svr()] or [fit_krr()].
#' @param newdata A data frame, matrix, sparse Matrix or vector; see [karush-data]. Leave it out for
#'   the training rows.
#' @param type A string. For a classifier, `"class"` or `"decision"`; for regression, `"response"`.
#' @param ... Must be empty.
#' @return One result for each row of `newdata`, with `NA` where a predictor is missing.
#'   * `"class"`: a factor with the levels of the training response.
#'   * `"decision"`: the score, which is positive for the second class. With more than two classes
#'     it is a matrix, and its column `"b/a"` is positive for `b`.
#'   * `"response"`: a numeric vector, in the units of the response.
#' @examples
#' fit <- fit_svm(Species ~ ., iris)
#' predict(fit, iris[c(1, 51, 101), ])
#' predict(fit, iris[c(1, 51, 101), ], type = "decision")
#' @export
predict.karush_svm <- function(object, newdata = NULL, type = "class", ...) {
  check_no_dots(...)
  check_model(object)
  type <- check_choice(type, c("class", "decision"))
  if (is.null(newdata)) {
    if (type != "class" && n_classes(object) > 2) {
      abort(
        "argument",
        "With more than two classes, {.code type = {.val {type}}} needs {.arg newdata}."
      )
    }
    return(per_training_row(
      object,
      if (type == "class") object$fitted else as.vector(object$scores)
    ))
  }
  design <- replay_design(object, newdata)
  if (type == "class") {
    return(as_classes(object, replace(vote(object, design$x), design$incomplete, NA)))
  }
  scores <- decision_values(object, design$x)
  scores[design$incomplete, ] <- NA
  if (ncol(scores) == 1) as.vector(scores) else `colnames<-`(scores, pair_names(object))
}

#' @rdname karush-methods
#' @export
residuals.karush_svm <- function(object, ...) {
  check_no_dots(...)
  slack <- 1 - check_model(object)$scores * label_table(object, object$y)
  per_training_row(object, pmax(slack[cbind(seq_len(nrow(slack)), max.col(slack, "first"))], 0))
}
