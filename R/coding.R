# How variables become numeric columns. learn_coding() decides it from the training rows, and
# encode() applies it to any rows. Bare numeric vectors need no description, so the work in R grows
# with the other variables only.

time_classes <- c("Date", "POSIXt", "difftime")

is_bare_numeric <- function(variables, n) {
  vapply(variables, is.numeric, TRUE) &
    !vapply(variables, is.object, TRUE) &
    !vapply(variables, is.array, TRUE) &
    lengths(variables) == n
}

is_categorical <- function(values) {
  is.factor(values) || (NCOL(values) == 1 && (is.character(values) || is.logical(values)))
}

describe_variable <- function(values, label, contrast) {
  if (is_categorical(values)) {
    return(describe_factor(values, label, contrast))
  }
  if (inherits(values, time_classes)) {
    return(list(time = values[0], suffixes = ""))
  }
  if (
    !is.atomic(values) || !(is.numeric(values) || is.logical(values)) || length(dim(values)) > 2
  ) {
    abort(
      "data",
      c(
        "Column {.var {label}} is {describe_value(values)}, which cannot be a predictor.",
        i = if (inherits(values, "Matrix")) "Give a sparse matrix as {.arg x}, with no formula."
      )
    )
  }
  list(suffixes = if (NCOL(values) == 1) "" else colnames(values) %||% seq_len(ncol(values)))
}

# `contrast` is FALSE for indicators, NULL for the factor's own contrasts, or what lm() would take.
describe_factor <- function(values, label, contrast) {
  if (!is.factor(values)) {
    values <- factor(as.vector(values))
  }
  present <- tabulate(values, nlevels(values)) > 0
  levels <- levels(values)[present]
  if (length(levels) > max(1000, length(values) / 2)) {
    abort(
      "too_large",
      c(
        "Column {.var {label}} has {format_count(length(levels))} levels in \\
        {count_of(length(values), 'row')}.",
        i = "If it identifies rows, leave it out. If it holds numbers, convert it with \\
        {.fn as.numeric}."
      )
    )
  }
  check_table_size(
    as.double(length(values)) * length(levels),
    paste("The columns of", label),
    "Merge its rare levels, or give a sparse matrix as `x`."
  )
  if (is.logical(contrast) || length(levels) < 2) {
    return(list(levels = levels))
  }
  example <- if (all(present)) {
    values[0]
  } else {
    factor(NULL, levels, exclude = NULL, ordered = is.ordered(values))
  }
  with_context(
    {
      if (is.matrix(contrast)) {
        stats::contrasts(example, ncol(contrast)) <- contrast
      }
      if (!is.matrix(contrast) && !is.null(contrast)) {
        stats::contrasts(example) <- contrast
      }
      list(levels = levels, contrasts = stats::contrasts(example))
    },
    "argument",
    "Cannot make contrasts for {.var {label}}."
  )
}

# A term that needs building: its `position`, its `variables`, and for each whether a factor gets
# indicators for all its levels (`full`). The rules are those of model.matrix().
plan_terms <- function(layout, described, contrasts, intercept) {
  terms <- layout$terms
  is_factor <- function(variables) {
    vapply(described[variables], function(one) !is.null(one$levels), TRUE)
  }
  special <- lengths(described) > 0
  positions <- if (is.null(terms)) {
    which(special)
  } else {
    which(colSums(terms > 0) > 1 | colSums(terms * special) > 0)
  }
  needs_full <- !intercept
  lapply(positions, function(position) {
    variables <- if (is.null(terms)) position else which(terms[, position] > 0)
    full <- if (is.null(terms)) FALSE else terms[variables, position] == 2
    if (is.logical(contrasts)) {
      full[] <- is.na(contrasts) ||
        length(variables) > 1 ||
        length(described[[variables]]$levels) > 1
    } else if (needs_full && any(is_factor(variables))) {
      full[which(is_factor(variables))[1]] <- TRUE
      needs_full <<- FALSE
    }
    list(
      position = position,
      variables = variables,
      full = full,
      scalable = !all(is_factor(variables))
    )
  })
}

term_column_names <- function(term, labels, described) {
  parts <- Map(
    function(label, one, full) {
      suffixes <- if (is.null(one$levels)) {
        one$suffixes %||% ""
      } else if (full) {
        one$levels
      } else {
        colnames(one$contrasts) %||% seq_len(length(one$contrasts) / length(one$levels))
      }
      paste0(label, suffixes, recycle0 = TRUE)
    },
    labels[term$variables],
    described[term$variables],
    term$full
  )
  Reduce(function(a, b) as.vector(outer(a, b, paste, sep = ":")), parts)
}

# `contrasts` is a list as for lm(); or FALSE for one indicator a level; or NA for the same, even
# for a factor with one level.
learn_coding <- function(frame, contrasts, intercept) {
  layout <- frame$layout
  if (!is.null(frame[["x"]])) {
    return(list(p = frame$x$p, names = layout$labels, as_given = TRUE))
  }
  n <- length(frame$rows)
  described <- vector("list", length(layout$labels))
  for (k in which(!is_bare_numeric(frame$variables, n))) {
    label <- layout$labels[k]
    described[[k]] <- describe_variable(
      frame$variables[[k]],
      label,
      if (is.logical(contrasts)) FALSE else contrasts[[label]]
    )
  }
  built <- plan_terms(layout, described, contrasts, intercept)
  widths <- vapply(
    built,
    function(term) {
      prod(vapply(
        described[term$variables],
        function(one) max(length(one$levels), length(one$suffixes), 1),
        0
      ))
    },
    0
  )
  if (length(built) > 0) {
    check_table_size(
      max(n, 1000) * sum(widths),
      "The model matrix",
      "Use fewer levels or interactions, or give a sparse matrix as `x`."
    )
  }
  names <- as.list(layout$term_labels)
  scalable <- rep(TRUE, length(names))
  for (term in built) {
    names[[term$position]] <- term_column_names(term, layout$labels, described)
    scalable[term$position] <- term$scalable
  }
  assign <- rep.int(seq_along(names), lengths(names))
  list(
    p = length(assign),
    names = as.character(unlist(names)),
    assign = assign,
    indicators = which(!scalable[assign]),
    described = described,
    built = built,
    first_variables = if (is.null(layout$terms)) {
      seq_along(names)
    } else {
      max.col(t(layout$terms > 0), "first")
    },
    as_given = length(built) == 0 &&
      identical(layout$inputs, layout$term_labels) &&
      all(lengths(layout$calls) == 0)
  )
}

level_codes <- function(values, levels, label, allow_unseen = FALSE) {
  if (!is.atomic(values) || NCOL(values) != 1) {
    abort_wrong_type(values, label, "a factor")
  }
  codes <- if (is.factor(values) && !anyNA(levels)) {
    match(levels(values), levels)[values]
  } else {
    match(as.character(values), levels)
  }
  unseen <- if (anyNA(codes) && !allow_unseen) which(is.na(codes) & !is.na(as.character(values)))
  if (length(unseen) > 0) {
    abort(
      c("unseen_level", "new_data"),
      rows = unseen,
      c(
        "Column {.var {label}} has a level that was not seen in training: \\
        {some_of(unique(as.character(values[unseen])))}.",
        i = "See {rows_named(unseen)}. The levels seen were {some_of(levels)}."
      )
    )
  }
  codes
}

abort_wrong_type <- function(values, label, expected) {
  abort(
    "new_data",
    "Column {.var {label}} was {expected} in training, but is now of class {.cls {class(values)}}."
  )
}

# A time in the class and units of `example`, or an error.
as_same_time <- function(values, example, label) {
  class <- intersect(time_classes, class(example))
  if (!inherits(values, class)) {
    if (all(is.na(values))) {
      return(example[seq_along(values)])
    }
    abort_wrong_type(values, label, paste("of class", class(example)[1]))
  }
  if (class == "difftime") {
    units(values) <- units(example)
  }
  if (class == "POSIXt") {
    values <- .POSIXct(as.double(values), attr(example, "tzone")[1])
  }
  values
}

numeric_values <- function(values, description, label) {
  if (!is.null(description$time)) {
    return(as.double(as_same_time(values, description$time, label)))
  }
  if (!is.atomic(values) || !(is.numeric(values) || is.logical(values) || all(is.na(values)))) {
    abort_wrong_type(values, label, "numeric")
  }
  suffixes <- description$suffixes %||% ""
  if (NCOL(values) != length(suffixes) || length(dim(values)) > 2) {
    abort(
      "new_data",
      "{.var {label}} had {count_of(length(suffixes), 'column')} in training, but now has \\
      {NCOL(values)}."
    )
  }
  if (length(suffixes) == 1) {
    return(as.double(values))
  }
  order <- match_columns(
    if (is.character(suffixes)) suffixes,
    length(suffixes),
    colnames(values),
    ncol(values),
    label
  )
  if (!is.null(order)) {
    values <- values[, order, drop = FALSE]
  }
  if (is.double(values) && !is.object(values)) {
    values
  } else {
    matrix(as.double(values), nrow(values), ncol(values))
  }
}

factor_columns <- function(codes, description, full) {
  if (!full) {
    return(unname(description$contrasts %||% matrix(0, 1, 0))[codes, , drop = FALSE])
  }
  columns <- matrix(0, length(codes), length(description$levels))
  columns[cbind(seq_along(codes), codes)] <- 1
  if (anyNA(codes)) {
    columns[is.na(codes), ] <- NA
  }
  columns
}

# Every column of `a` times every column of `b`, with `a` varying fastest.
row_products <- function(a, b) {
  if (NCOL(a) == 1 || NCOL(b) == 1) {
    return(if (NCOL(a) == 1) as.vector(a) * b else a * as.vector(b))
  }
  a[, rep(seq_len(ncol(a)), ncol(b)), drop = FALSE] *
    b[, rep(seq_len(ncol(b)), each = ncol(a)), drop = FALSE]
}

encode <- function(variables, n, labels, coding, allow_unseen = FALSE) {
  described <- coding$described %||% vector("list", length(variables))
  plain <- is_bare_numeric(variables, n) & lengths(described) == 0
  integers <- plain & !vapply(variables, is.double, TRUE)
  variables[integers] <- lapply(variables[integers], as.double)
  for (k in which(!plain)) {
    variables[[k]] <- if (is.null(described[[k]]$levels)) {
      numeric_values(variables[[k]], described[[k]], labels[k])
    } else {
      level_codes(variables[[k]], described[[k]]$levels, labels[k], allow_unseen)
    }
  }
  blocks <- unname(variables[coding$first_variables %||% TRUE])
  for (term in coding$built) {
    parts <- Map(
      function(values, one, full) {
        if (is.null(one$levels)) values else factor_columns(values, one, full)
      },
      variables[term$variables],
      described[term$variables],
      term$full
    )
    blocks[[term$position]] <- Reduce(row_products, parts)
  }
  dense_predictors(blocks, n, coding$p)
}

column_names <- function(coding, columns = seq_len(coding$p)) {
  names <- coding$names[columns] %||% character(length(columns))
  unnamed <- is.na(names) | names == ""
  names[unnamed] <- paste0("x", columns[unnamed])
  names
}
