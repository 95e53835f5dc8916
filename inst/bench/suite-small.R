# Calls so small that reading the arguments takes most of the time.
pair <- function(ours, theirs, peer, package = peer) {
  stats::setNames(list(contender(ours), contender(theirs, package = package)), c("karush", peer))
}

one_row <- function(ours, theirs, row, ...) {
  force(ours)
  force(theirs)
  pair(function() predict(ours, row), function() predict(theirs, row), ...)
}

list(
  "fit_svm, iris" = function() {
    pair(
      function() fit_svm(Species ~ ., iris),
      function() e1071::svm(Species ~ ., iris, fitted = FALSE),
      "e1071"
    )
  },
  "fit_lm, mtcars" = function() {
    pair(
      function() fit_lm(mpg ~ wt + hp, mtcars),
      function() lm(mpg ~ wt + hp, mtcars),
      "lm",
      "stats"
    )
  },
  "predict one row, iris" = function() {
    one_row(fit_svm(Species ~ ., iris), e1071::svm(Species ~ ., iris), iris[1, ], "e1071")
  },
  "predict one row, mtcars" = function() {
    one_row(fit_lm(mpg ~ wt + hp, mtcars), lm(mpg ~ wt + hp, mtcars), mtcars[1, ], "lm", "stats")
  }
)
