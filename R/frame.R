# A frame is the training data before it is coded as numbers: its `layout` (see formula.R), the
# `variables` (or `x`, for a matrix), `y`, `weights` and `offset`, and which of the user's `rows`
# these are. Its `inputs` are the user's own columns, with all their rows.

# What a formula method hands to the default method, in place of `x`. `weights` and `subset` are
# quosures.
formula_input <- function(formula, data, weights, subset, na_action, call) {
  input <- list(
    formula = formula,
    data = if (!missing(data)) data,
    weights = weights,
    subset = subset,
    na_action = if (missing(na_action)) getOption("na.action", "na.omit") else na_action,
    call = call
  )
  class(input) <- "karush_formula_input"
  input
}

training_frame <- function(x, y, weights) {
  if (missing(x)) {
    abort("argument", "Give a formula and {.arg data}, or {.arg x} and {.arg y}.")
  }
  if (inherits(x, "karush_fold")) {
    return(x$frame)
  }
  if (!inherits(x, "karush_formula_input")) {
    if (missing(y) || is.null(y)) {
      abort("argument", "{.arg y}, the response, is missing.")
    }
    return(xy_frame(x, y, weights))
  }
  if (!missing(y)) {
    abort(
      "argument",
      "With a formula, give no {.arg y}, and name every argument after {.arg data}."
    )
  }
  formula_frame(x)
}

given_row_names <- function(data) {
  if (is.data.frame(data)) {
    attr(data, "row.names")
  } else if (is_matrix_like(data)) {
    rownames(data)
  }
}

# A table as a named list of columns.
table_columns <- function(data, name, kind) {
  if (is.matrix(data)) {
    return(stats::setNames(lapply(seq_len(ncol(data)), function(j) data[, j]), colnames(data)))
  }
  if (inherits(data, "karush_chunks")) {
    abort(
      kind,
      "Only {.fn fit_lm} with a formula takes {.fn chunks}; for a large kernel model see \\
      {.arg landmarks}."
    )
  }
  if (!is.list(data) && !is.environment(data)) {
    abort(
      kind,
      c(
        "{.arg {name}} must be a data frame, not {describe_value(data)}.",
        i = if (inherits(data, "Matrix")) "Give a sparse matrix as {.arg x}, with no formula."
      )
    )
  }
  as.list(data)
}

vector_as_table <- function(x) {
  if (is.numeric(x)) matrix(as.double(x), dimnames = list(names(x), NULL)) else data.frame(x = x)
}

xy_frame <- function(x, y, weights) {
  if (is.atomic(x) && length(dim(x)) < 2 && !is.null(x)) {
    x <- vector_as_table(x)
  }
  if (is.data.frame(x)) {
    check_column_names(names(x), "x")
    frame <- list(layout = column_layout(names(x)), variables = as.list(x), inputs = as.list(x))
  } else if (is_matrix_like(x)) {
    frame <- list(layout = column_layout(colnames(x), 0), x = as_predictors(x, "x", "data"))
  } else {
    abort(
      "data",
      "{.arg x} must be a formula, matrix, data frame or vector, not {describe_value(x)}."
    )
  }
  frame$layout$inputs <- frame$layout$labels
  frame$n_given <- nrow(x)
  frame$rows <- seq_len(nrow(x))
  frame$row_names <- given_row_names(x)
  if (!is.null(y)) {
    frame$y <- one_per_row(y, nrow(x), "y")
  }
  if (!is.null(weights)) {
    frame$weights <- one_per_row(weights, nrow(x), "weights")
  }
  frame
}

one_per_row <- function(values, n, name) {
  if (length(dim(values)) > 1) {
    if (ncol(values) != 1) {
      abort("data", "{.var {name}} must have one column, not {ncol(values)}.")
    }
    values <- if (is.data.frame(values)) values[[1]] else values[, 1]
  }
  if (length(values) != n) {
    abort(
      "data",
      "{.var {name}} has {count_of(length(values), 'value')}, but the data has \\
      {count_of(n, 'row')}."
    )
  }
  values
}

columns_named_in <- function(code, columns) {
  as.list(columns[match(all.vars(code), names(columns), 0)])
}

evaluate_call <- function(call, columns, env, kind) {
  with_context(
    eval(call, columns_named_in(call, columns), env),
    kind,
    "Cannot compute {.code {variable_label(call)}}.",
    label = variable_label(call)
  )
}

evaluate_variables <- function(labels, calls, columns, n, env, kind) {
  positions <- match(labels, names(columns))
  variables <- as.list(columns)[positions]
  for (k in which(is.na(positions) | lengths(calls) > 0)) {
    variables[k] <- list(evaluate_call(calls[[k]] %||% as.name(labels[k]), columns, env, kind))
  }
  for (k in which(lengths(variables) != n)) {
    if (NROW(variables[[k]]) != n) {
      abort(
        kind,
        "{.var {labels[k]}} has {count_of(NROW(variables[[k]]), 'value')}, but the data has \\
        {count_of(n, 'row')}."
      )
    }
  }
  variables
}

evaluate_offset <- function(calls, columns, n, env, kind) {
  if (length(calls) == 0) {
    return(NULL)
  }
  parts <- evaluate_variables(vapply(calls, variable_label, ""), calls, columns, n, env, kind)
  if (
    !all(
      lengths(parts) == n & vapply(parts, function(part) is.numeric(part) || all(is.na(part)), TRUE)
    )
  ) {
    abort(kind, "An {.code offset()} must be a numeric vector.")
  }
  Reduce(`+`, lapply(parts, as.double))
}

evaluate_argument <- function(quosure, columns, name) {
  if (rlang::quo_is_missing(quosure)) {
    return(NULL)
  }
  with_context(
    rlang::eval_tidy(quosure, columns_named_in(quosure, columns)),
    "data",
    "Cannot compute {.arg {name}}."
  )
}

# Adds what it takes to compute the variables from new data: the `inputs` that must be there, the
# `replay` calls, which hold what poly() and its like have learnt, and their `environment`.
add_replay <- function(layout, variables, columns, n, env) {
  computed <- which(lengths(layout$calls) > 0)
  layout$replay <- layout$calls
  for (k in computed) {
    layout$replay[[k]] <- stats::makepredictcall(variables[[k]], layout$calls[[k]])
  }
  calls <- c(layout$replay[computed], layout$offsets)
  value_of <- function(name) if (name %in% names(columns)) columns[[name]] else get0(name, env)
  # A name is a column, and not a constant, if it has a value for each row.
  columns_in <- function(calls) {
    found <- list()
    for (name in all.vars(as.expression(calls))) {
      value <- value_of(name)
      if (!is.function(value) && NROW(value) == n) found[name] <- list(value)
    }
    found
  }
  call_inputs <- columns_in(calls)
  layout$inputs <- unique.default(c(layout$labels[lengths(layout$calls) == 0], names(call_inputs)))
  has_type <- function(value) is.factor(value) || inherits(value, time_classes)
  layout$input_types <- lapply(call_inputs[vapply(call_inputs, has_type, TRUE)], take_rows, 0)
  layout$response_inputs <- names(columns_in(list(layout[["response"]])))
  if (is.call(layout[["response"]])) {
    calls <- c(calls, layout$response)
  }
  layout$environment <- portable_environment(
    calls,
    c(layout$inputs, layout$response_inputs),
    list2env(columns_named_in(as.expression(calls), columns), parent = env)
  )
  layout
}

input_columns <- function(names, columns, env) {
  outside <- names[!names %in% names(columns)]
  c(columns, mget(outside, env, inherits = TRUE))[names]
}

# The frame of every row of some columns. `n` is NULL if only the variables can tell.
layout_frame <- function(layout, columns, n, env) {
  y <- if (!is.null(layout[["response"]])) evaluate_call(layout$response, columns, env, "data")
  n <- n %||%
    NROW(
      y %||% evaluate_call(layout$calls[[1]] %||% as.name(layout$labels[1]), columns, env, "data")
    )
  variables <- evaluate_variables(layout$labels, layout$calls, columns, n, env, "data")
  layout <- add_replay(layout, variables, columns, n, env)
  list(
    layout = layout,
    inputs = input_columns(layout$inputs, columns, env),
    variables = variables,
    n_given = n,
    rows = seq_len(n),
    row_names = names(y) %||% seq_len(n),
    y = if (!is.null(y)) one_per_row(y, n, response_name(layout)),
    offset = evaluate_offset(layout$offsets, columns, n, env, "data")
  )
}

formula_frame <- function(input) {
  columns <- if (!is.null(input$data)) table_columns(input$data, "data", "data")
  layout <- formula_layout(input$formula, names(columns), supervised = is.null(input$unsupervised))
  frame <- layout_frame(
    layout,
    columns,
    if (is.data.frame(input$data)) nrow(input$data),
    environment(input$formula) %||% globalenv()
  )
  frame$row_names <- given_row_names(input$data) %||% frame$row_names
  n <- frame$n_given
  check_used_once(frame$layout$inputs, names(columns), "data", "data")
  weights <- evaluate_argument(input$weights, columns, "weights")
  if (!is.null(weights)) {
    frame$weights <- one_per_row(weights, n, "weights")
  }
  subset <- evaluate_argument(input$subset, columns, "subset")
  if (!is.null(subset)) {
    frame <- frame_rows(frame, subset_rows(subset, frame$row_names))
  }
  apply_na_action(frame, input$na_action)
}

check_used_once <- function(inputs, columns, name, kind) {
  repeated <- if (anyDuplicated.default(columns)) intersect(inputs, columns[duplicated(columns)])
  if (length(repeated) > 0) {
    abort(kind, "{.arg {name}} has more than one column named {some_of(repeated)}.")
  }
}

subset_rows <- function(subset, row_names) {
  n <- length(row_names)
  rows <- if (is.logical(subset)) {
    which(one_per_row(subset, n, "subset"))
  } else if (is.character(subset)) {
    match(subset, row_names)
  } else if (is.numeric(subset)) {
    with_context(seq_len(n)[subset], "data", "Cannot use {.arg subset}.")
  }
  if (is.null(rows) || anyNA(rows)) {
    abort("data", "{.arg subset} must pick rows that the data has.")
  }
  rows
}

frame_rows <- function(frame, rows) {
  if (is.null(frame[["x"]])) {
    frame$variables <- lapply(frame$variables, take_rows, rows)
  } else {
    frame$x <- predictor_rows(frame$x, rows)
  }
  for (field in c("y", "weights", "offset", "rows", "row_names")) {
    frame[field] <- list(frame[[field]][rows])
  }
  frame
}

apply_na_action <- function(frame, na_action) {
  fields <- list(y = frame[["y"]], weights = frame$weights, offset = frame$offset)
  fields <- fields[lengths(fields) > 0]
  columns <- c(frame$variables, fields)
  incomplete <- vapply(columns, anyNA, TRUE)
  if (!any(incomplete) || is.null(na_action)) {
    return(frame)
  }
  labels <- c(
    frame$layout$labels,
    replace(names(fields), names(fields) == "y", response_name(frame$layout))
  )
  failure <- "There are missing values in {some_of(labels[incomplete])}."
  na_action <- with_context(
    match.fun(na_action),
    "argument",
    "{.arg na.action} must be a function."
  )
  # The two usual actions only drop rows, so they need not see the complete columns.
  only_drops <- identical(na_action, stats::na.omit) || identical(na_action, stats::na.exclude)
  shown <- if (only_drops) incomplete else TRUE
  table <- structure(
    columns[shown],
    names = labels[shown],
    class = "data.frame",
    row.names = seq_along(frame$rows)
  )
  table <- with_context(na_action(table), "data", failure)
  frame$na.action <- attr(table, "na.action")
  if (!is.null(frame$na.action)) {
    names(frame$na.action) <- frame$row_names[frame$na.action]
  }
  frame <- frame_rows(frame, as.integer(attr(table, "row.names")))
  if (!only_drops) {
    frame$variables <- as.list(table)[seq_along(frame$variables)]
    frame[names(fields)] <- as.list(table)[length(frame$variables) + seq_along(fields)]
  }
  frame
}
