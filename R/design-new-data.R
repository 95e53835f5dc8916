# Where each wanted column is among the given ones, or NULL if they are already in order.
match_columns <- function(wanted, n_wanted, given, n_given, name) {
  if (is.null(wanted) || is.null(given)) {
    if (n_given != n_wanted) {
      abort(
        "new_data",
        "{.arg {name}} has {count_of(n_given, 'column')}, but the model needs {n_wanted}."
      )
    }
    return(NULL)
  }
  if (identical(wanted, given)) {
    return(NULL)
  }
  positions <- match(wanted, given)
  if (anyNA(positions)) {
    abort("new_data", "{.arg {name}} has no column {some_of(wanted[is.na(positions)])}.")
  }
  check_used_once(wanted, given, name, "new_data")
  if (anyDuplicated(wanted)) {
    abort(
      "new_data",
      "The training columns had repeated names, so {.arg {name}} must have the same columns in \\
      the same order."
    )
  }
  positions
}

count_inputs <- function(model) {
  if (model$coding$as_given) model$coding$p else length(model$layout$inputs)
}

as_new_table <- function(newdata, n_inputs) {
  if (!is.atomic(newdata) || length(dim(newdata)) > 1 || is.null(newdata)) {
    return(newdata)
  }
  if (n_inputs == 1) {
    return(list(newdata))
  }
  matrix(newdata, 1, dimnames = list(NULL, names(newdata)))
}

# The columns that the model reads, from a table of any kind.
new_columns <- function(newdata, layout, n_inputs) {
  if (inherits(newdata, "Matrix")) {
    if (!is.null(colnames(newdata))) {
      newdata <- newdata[, colnames(newdata) %in% layout$inputs, drop = FALSE]
    }
    newdata <- as.matrix(newdata)
  }
  columns <- table_columns(newdata, "newdata", "new_data")
  order <- if (n_inputs > 0) {
    match_columns(layout$inputs, n_inputs, names(columns), length(columns), "newdata")
  }
  if (n_inputs == 0 || !is.null(order)) {
    columns <- columns[order]
  }
  names(columns) <- layout$inputs
  # A call such as as.numeric(f) sees a column's codes or units, so these must be as in training.
  for (name in names(layout$input_types)) {
    example <- layout$input_types[[name]]
    columns[[name]] <- if (is.factor(example)) {
      `attributes<-`(
        level_codes(columns[[name]], levels(example), name),
        attributes(unname(example))
      )
    } else {
      as_same_time(columns[[name]], example, name)
    }
  }
  columns
}

encode_new_table <- function(newdata, model, n_inputs) {
  layout <- model$layout
  columns <- new_columns(newdata, layout, n_inputs)
  n <- if (is.null(dim(newdata))) NROW(c(columns, list(NULL))[[1]]) else nrow(newdata)
  if (n == 0) {
    return(list(x = dense_predictors(list(matrix(0, 0, model$coding$p)), 0L, model$coding$p)))
  }
  labels <- layout$labels %||% column_names(model$coding)
  variables <- if (!has_formula(layout) && !is.null(dim(newdata))) {
    columns
  } else {
    evaluate_variables(
      labels,
      layout$replay,
      stats::setNames(columns, layout$inputs %||% labels),
      n,
      layout$environment,
      "new_data"
    )
  }
  list(
    x = encode(variables, n, labels, model$coding),
    offset = evaluate_offset(layout$offsets, columns, n, layout$environment, "new_data")
  )
}

# Reads new data as the training data was read. Returns `x`, `offset`, `row_names`, and the
# `incomplete` rows, whose results the caller must set to NA.
replay_design <- function(model, newdata) {
  coding <- model$coding
  n_inputs <- count_inputs(model)
  newdata <- as_new_table(newdata, n_inputs)
  if (coding$as_given && is_matrix_like(newdata)) {
    order <- match_columns(
      model$layout$inputs,
      n_inputs,
      colnames(newdata),
      ncol(newdata),
      "newdata"
    )
    if (!is.null(order)) {
      newdata <- newdata[, order, drop = FALSE]
    }
    design <- list(x = as_predictors(newdata, "newdata", "new_data"))
  } else {
    design <- encode_new_table(newdata, model, n_inputs)
  }
  design$row_names <- given_row_names(newdata)
  if (!all_finite(design$x)) {
    if (length(locate_entries(design$x, is.infinite)$rows) > 0) {
      abort_infinite(design$x, coding, seq_len(design$x$n), "new_data")
    }
    design$incomplete <- locate_entries(design$x, is.na)$rows
  }
  design
}

# The training rows with weight, read again from `x` and `y` or from a data frame, for kkt().
replay_training <- function(model, x, y, data) {
  layout <- model$layout
  x <- data %||% x
  if (is.null(model[["y"]])) {
    y <- logical(NROW(if (is.data.frame(x) || !is.list(x)) x else x[[1]]))
  } else if (is.null(y)) {
    if (!has_formula(layout)) {
      abort("argument", "This model has no formula, so give both {.arg x} and {.arg y}.")
    }
    columns <- table_columns(x, "data", "new_data")
    match_columns(layout$response_inputs, 0, as.character(names(columns)), 0, "data")
    y <- evaluate_call(layout$response, columns, layout$environment, "new_data")
  }
  n <- NROW(y)
  if (n != model$n_given && n != length(model$rows)) {
    abort(
      "new_data",
      "The model was fitted to {count_of(model$n_given, 'row')}, but this data has \\
      {format_count(n)}."
    )
  }
  y <- one_per_row(y, n, "y")
  rows <- only_used(if (n == model$n_given) model$rows else seq_len(n), used_rows(model$weights))
  if (!is.list(x) || is.data.frame(x)) {
    one_per_row(y, NROW(x), "y")
  }
  if (!identical(rows, seq_len(n))) {
    x <- if (is.list(x) && !is.data.frame(x)) {
      lapply(x, function(column) if (NROW(column) == n) take_rows(column, rows) else column)
    } else {
      take_rows(x, rows)
    }
  }
  design <- replay_design(model, x)
  check_finite_predictors(design$x, model$coding, rows)
  c(
    design,
    list(y = y[rows], rows = rows, weights = only_used(model$weights, used_rows(model$weights)))
  )
}
