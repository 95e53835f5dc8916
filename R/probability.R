# Class probabilities. Each pair's score is calibrated by a logistic curve fitted to cross-validated
# scores: Platt (1999), "Probabilistic outputs for support vector machines". The pairs are then
# coupled in src/core/coupling.c.

# A fold for each row, decided by its values, so that copies of a row never score each other. A
# class with one distinct row cannot be held out, and gets fold 0.
calibration_folds <- function(model, design, n_folds = 5) {
  keys <- row_keys(model, design)
  folds <- integer(length(keys))
  for (rows in split(seq_along(keys), design$y, drop = TRUE)) {
    ranks <- key_ranks(keys[rows])
    if (max(ranks) > 1) folds[rows] <- 1L + ranks %% n_folds
  }
  folds
}

held_out_scores <- function(model, design, control) {
  scores <- only_used(model$scores, used_rows(model$weights))
  folds <- calibration_folds(model, design)
  control$start <- model
  control$max_time <- control$max_time / 5
  # A smaller sample may not allow the same nu, so folds keep the costs that it led to.
  model$nu <- NULL
  for (fold in setdiff(folds, 0)) {
    held <- which(folds == fold)
    fit <- solve_support_vectors(
      model,
      design_rows(design, which(folds != fold)),
      control,
      certify = FALSE
    )
    scores[held, ] <- row_scores(fit, predictor_rows(design$x, held), design$y[held])
  }
  scores
}

# The intercept and slope of the log odds of `positive`. The slope is never below a tiny positive
# floor, so a larger score always means a larger probability.
fit_logistic_curve <- function(scores, positive, weights) {
  counts <- c(sum(weights[!positive]), sum(weights[positive]))
  targets <- ifelse(positive, (counts[2] + 1) / (counts[2] + 2), 1 / (counts[1] + 2))
  center <- stats::weighted.mean(scores, weights)
  spread <- sqrt(stats::weighted.mean((scores - center)^2, weights))
  level <- stats::qlogis(stats::weighted.mean(targets, weights))
  if (spread < 1e-9 || sum(weights * targets * (scores - center)) <= 0) {
    return(c(level, 1e-6 / max(spread, 1)))
  }
  columns <- cbind(1, (scores - center) / spread)
  loss <- function(odds) sum(weights * ((1 - targets) * odds - stats::plogis(odds, log.p = TRUE)))
  curve <- c(level, 0)
  for (iteration in 1:100) {
    odds <- drop(columns %*% curve)
    fitted <- stats::plogis(odds)
    gradient <- crossprod(columns, weights * (targets - fitted))
    step <- drop(solve(
      crossprod(columns, columns * (weights * (fitted * (1 - fitted) + 1e-12))),
      gradient
    ))
    if (sum(step * gradient) < 1e-14 * sum(weights)) {
      break
    }
    current <- loss(odds)
    while (loss(odds + columns %*% step) > current) {
      step <- step / 2
    }
    curve <- curve + step
  }
  c(curve[1] - curve[2] * center / spread, max(curve[2], 1e-6) / spread)
}

# A matrix with the curve of each pair in a column.
calibrate <- function(model, design, control) {
  scores <- held_out_scores(model, design, control)
  positive <- label_table(model, design$y) > 0
  counts <- rep_len((design$weights %||% 1) / min(1, design$weights), length(scores))
  problems <- row_problems(model, design$y)
  unname(vapply(
    split(seq_along(scores), as.vector(problems)),
    function(cells) {
      fit_logistic_curve(scores[cells], positive[cells], counts[cells])
    },
    numeric(2)
  ))
}

# A column for each class that was fitted.
scores_to_probabilities <- function(model, scores) {
  if (!identical(dim(model$calibration), c(2L, ncol(scores)))) {
    abort_damaged("calibration")
  }
  n <- nrow(scores)
  odds <- rep(model$calibration[1, ], each = n) + scores * rep(model$calibration[2, ], each = n)
  if (ncol(scores) == 1) {
    return(matrix(stats::plogis(c(-odds, odds)), n, 2))
  }
  native(
    ffi_couple_pairs,
    pairs = stats::plogis(as.vector(odds)),
    n = n,
    n_classes = n_classes(model)
  )
}

# A column for each level.
class_probabilities <- function(model, scores) {
  probabilities <- matrix(0, nrow(scores), nlevels(model$y), dimnames = list(NULL, levels(model$y)))
  probabilities[, model$classes] <- scores_to_probabilities(model, scores)
  probabilities
}

predict_probabilities <- function(model, newdata) {
  if (is.null(model$calibration)) {
    abort("model", "This model has no probabilities; fit it with {.code probability = TRUE}.")
  }
  if (is.null(newdata)) {
    scores <- predict_scores(model, NULL)
    return(class_probabilities(model, scores) + ifelse(is.na(scores[, 1]), NA, 0))
  }
  design <- replay_design(model, newdata)
  probabilities <- by_row_pieces(design$x, n_problems(model), function(piece, rows) {
    class_probabilities(model, decision_values(model, piece))
  })
  probabilities[design$incomplete, ] <- NA
  probabilities
}
