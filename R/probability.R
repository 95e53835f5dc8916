# Class probabilities. Each pair's score is calibrated on cross-validated scores, and the pairs are
# then coupled; both are in src/core/probability.c.

# A fold for each row, decided by its values, so that copies of a row never score each other. A
# class with one distinct row cannot be held out, and gets fold 0.
calibration_folds <- function(model, design, n_folds) {
  keys <- row_keys(model, design)
  folds <- integer(length(keys))
  for (rows in split(seq_along(keys), design$y, drop = TRUE)) {
    ranks <- key_ranks(keys[rows])
    if (max(ranks) > 1) folds[rows] <- 1L + ranks %% n_folds
  }
  folds
}

held_out_scores <- function(model, design, control, n_folds = 5L) {
  folds <- calibration_folds(model, design, n_folds)
  # A smaller sample may not allow the same nu, so folds keep the costs that it led to.
  model$nu <- NULL
  solve_folds <- function(model, second) {
    call_svm_solver(
      model,
      design,
      native_task(model, design),
      control,
      second,
      training_products(model, design),
      start = beta_table(model),
      folds = folds,
      n_folds = n_folds
    )
  }
  solved <- solve_folds(model, isTRUE(model$solver[["is_second"]]))
  if (any(solved$endings != 0) && is_stalled(solved$method, solved$endings, control)) {
    solved <- try_second_solver(model, design, function(model) solve_folds(model, TRUE)) %||% solved
  }
  scores <- solved$scores
  scores[folds == 0, ] <- only_used(model$scores, used_rows(model$weights))[folds == 0, ]
  scores
}

# A matrix with the intercept and slope of each pair's log odds in a column.
calibrate <- function(model, design, control) {
  task <- native_task(model, design)
  task$cost_factors <- NULL
  task$bounds <- (design$weights %||% rep(1, task$n)) / min(1, design$weights)
  native(ffi_fit_curves, task = task, scores = held_out_scores(model, design, control))
}

# A column for each class that was fitted.
scores_to_probabilities <- function(model, scores) {
  native(
    ffi_class_probabilities,
    scores = scores,
    calibration = model$calibration,
    n = nrow(scores),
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
