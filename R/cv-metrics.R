# A metric has a `name`, the `type` of prediction it needs, whether to `maximize` it, and
# `score(observed, predicted, weights)`.

weighted_auc <- function(scores, positive, weights) {
  mass <- rowsum(cbind(weights * !positive, weights * positive), rank(scores, ties.method = "min"))
  sum(mass[, 2] * (cumsum(mass[, 1]) - mass[, 1] / 2)) / prod(colSums(mass))
}

# The mean over pairs of classes, each by its own score: Hand and Till (2001).
pairwise_auc <- function(observed, predicted, weights) {
  labels <- attr(predicted, "classes")
  pairs <- class_pairs(length(labels))
  mean(
    na.rm = TRUE,
    vapply(
      seq_along(pairs$negative),
      function(pair) {
        rows <- observed %in% labels[c(pairs$negative[pair], pairs$positive[pair])]
        weighted_auc(
          cbind(predicted)[rows, pair],
          observed[rows] == labels[pairs$positive[pair]],
          weights[rows]
        )
      },
      0
    )
  )
}

builtin_metrics <- list(
  error = list(type = "class", score = function(observed, predicted, weights) {
    stats::weighted.mean(observed != predicted, weights)
  }),
  balanced_error = list(type = "class", score = function(observed, predicted, weights) {
    mean(
      class_totals(observed, weights * (observed != predicted)) / class_totals(observed, weights),
      na.rm = TRUE
    )
  }),
  auc = list(type = "decision", maximize = TRUE, score = pairwise_auc),
  log_loss = list(type = "prob", score = function(observed, predicted, weights) {
    -stats::weighted.mean(
      log(pmax(predicted[cbind(seq_along(observed), observed)], 1e-15)),
      weights
    )
  }),
  rmse = list(type = "response", score = function(observed, predicted, weights) {
    sqrt(stats::weighted.mean((observed - predicted)^2, weights))
  }),
  mae = list(type = "response", score = function(observed, predicted, weights) {
    stats::weighted.mean(abs(observed - predicted), weights)
  })
)

new_metric <- function(metric, classifier, type, maximize) {
  if (is.function(metric)) {
    metric <- portable_function(metric)
    types <- if (classifier) c("class", "prob", "decision") else "response"
    return(list(
      name = "custom metric",
      type = check_choice(type %||% types[1], types, "type"),
      maximize = check_flag(maximize %||% FALSE, "maximize"),
      score = function(observed, predicted, weights) {
        attr(predicted, "classes") <- NULL
        value <- with_context(
          metric(observed, predicted),
          "argument",
          "The {.arg metric} function failed."
        )
        if (length(value) != 1 || !(is.numeric(value) || is.na(value))) {
          abort_argument("metric", "a function that returns one number", value)
        }
        value
      }
    ))
  }
  if (!is.null(type) || !is.null(maximize)) {
    abort(
      "argument",
      "{.arg type} and {.arg maximize} apply only when {.arg metric} is a function."
    )
  }
  choices <- names(Filter(function(one) (one$type != "response") == classifier, builtin_metrics))
  name <- check_choice(metric %||% choices[1], choices, "metric")
  utils::modifyList(list(name = name, maximize = FALSE), builtin_metrics[[name]])
}
