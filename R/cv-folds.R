# The data of a search: the whole `frame`, and how to get at some of its rows as if they were all
# that the user had given. `training(rows)` returns a frame, and `new_data(rows, training_rows)`
# what predict() takes. `rows` are positions in the whole frame.

cv_data_from_xy <- function(x, y, weights, precomputed) {
  frame <- xy_frame(x, y, weights)
  if (length(dim(x)) < 2) {
    x <- vector_as_table(x)
  }
  if (precomputed) {
    check_square(frame)
  }
  list(
    frame = frame,
    training = function(rows, y) {
      xy_frame(
        if (precomputed) x[rows, rows, drop = FALSE] else take_rows(x, rows),
        y[rows],
        frame$weights[rows]
      )
    },
    new_data = function(rows, training_rows) {
      if (precomputed) x[rows, training_rows, drop = FALSE] else take_rows(x, rows)
    }
  )
}

cv_data_from_formula <- function(input) {
  frame <- formula_frame(input)
  columns <- if (!is.null(input$data)) table_columns(input$data, "data", "data")
  # Variables from the formula's environment have to be cut to a fold's rows too.
  inputs <- input_columns(
    union(frame$layout$inputs, frame$layout$response_inputs),
    columns,
    environment(input$formula)
  )
  table_of <- function(rows) lapply(inputs, take_rows, frame$rows[rows])
  layout <- frame$layout
  list(
    frame = frame,
    training = function(rows, y) {
      part <- layout_frame(
        layout,
        table_of(rows),
        length(rows),
        formula_scope(list(layout = layout), baseenv())
      )
      part$y <- y[rows]
      part$weights <- frame$weights[rows]
      if (anyNA(part$variables, recursive = TRUE)) apply_na_action(part, input$na_action) else part
    },
    new_data = function(rows, training_rows) {
      structure(table_of(rows), class = "data.frame", row.names = seq_along(rows))
    }
  )
}

# A fold number for each row of the frame, and NA for rows of weight 0.
assign_folds <- function(folds, frame, y) {
  used <- if (is.null(frame$weights)) seq_along(y) else which(frame$weights > 0)
  assigned <- rep(NA_integer_, length(y))
  if (length(folds) == 1) {
    count <- as.integer(check_number(folds, least = 2, most = max(length(used), 2), whole = TRUE))
    # Dealing out the rows in order of their response gives each fold its share of every class, or
    # of every part of the range.
    strata <- if (is.factor(y)) {
      as.integer(y[used])
    } else {
      rank(y[used], ties.method = "first") %/% count
    }
    dealt <- used[order(strata, stats::runif(length(used)))]
    assigned[dealt] <- rep_len(sample.int(count), length(used))
    return(assigned)
  }
  if (!is.atomic(folds) || length(folds) != frame$n_given || anyNA(folds[frame$rows[used]])) {
    abort_argument(
      "folds",
      paste("a number, or a fold for each of the", frame$n_given, "rows"),
      folds
    )
  }
  assigned[used] <- as.integer(factor(folds[frame$rows[used]]))
  if (max(assigned[used]) < 2) {
    abort("argument", "{.arg folds} must name at least two folds.")
  }
  assigned
}
