#' Data in pieces
#'
#' Describes data too large for memory, for `fit_lm(formula, data = chunks(items, read))`. Each
#' piece is read once and reduced to a small triangular factor, and these are merged. The result is
#' exact, with weights, ridge and the usual inference. With a `future::plan()`, each worker reads
#' its own pieces.
#'
#' * Pieces may be empty, and may have different factor levels. Levels are sorted, unless a piece
#'   has a factor in another order.
#' * A term whose value for one row depends on other rows, such as `poly(x, 2)`, `scale(x)` or
#'   `I(x - mean(x))`, is refused by name. Give its constants yourself, as in
#'   `poly(x, 2, raw = TRUE)` or `scale(x, 10, 2)`.
#' * `weights` and `subset` are computed within each piece, and `subset` must be logical.
#' * A piece that fails is a `karush_error_piece` that names it. There is never a partial fit.
#' * The model keeps no rows, so it has no [fitted()], [residuals()] or [multipliers()]. Use
#'   [predict()] on a piece. Its certificate is that of the merged factor, and `kkt(fit, data)`
#'   reads the chunks again.
#'
#' @param items A vector or list with an element for each piece, such as file names.
#' @param read A function that takes one item and returns a data frame.
#' @return A list of class `karush_chunks`.
#' @examples
#' files <- replicate(3, tempfile(fileext = ".csv"))
#' invisible(Map(write.csv, split(iris, iris$Species), files))
#' fit_lm(Sepal.Length ~ Petal.Length + Species, data = chunks(files, read.csv))
#' unlink(files)
#' @export
chunks <- function(items, read) {
  if (
    missing(items) ||
      !(is.atomic(items) || is.list(items)) ||
      is.data.frame(items) ||
      length(items) == 0
  ) {
    abort("argument", "{.arg items} must be a vector or list with at least one element.")
  }
  if (missing(read) || !is.function(read)) {
    abort("argument", "{.arg read} must be a function.")
  }
  structure(list(items = items, read = read), class = "karush_chunks")
}

#' @export
print.karush_chunks <- function(x, ...) {
  writeLines(paste("Data in", count_of(length(x$items), "piece")))
  invisible(x)
}

describe_piece <- function(item, position) {
  paste0(position, if (is.atomic(item) && length(item) == 1) paste0(" (", format(item), ")"))
}

# Weighted rows as their total `weight`, their `centers`, and a `factor` whose cross-products are
# those of the centred rows. The response is the last column.
reduce_rows <- function(x, y, weights, intercept = TRUE) {
  problem <- list(
    x = x,
    y = y,
    weights = weights,
    units = rep(1, x$p),
    lambda = 0,
    intercept = intercept
  )
  reduced <- native(ffi_lm_reduce, problem = problem)
  weight <- sum(weights %||% as.double(x$n))
  list(weight = weight, centers = reduced$centers, factor = reduced$factor * sqrt(weight))
}

# `recipe` has the `formula`, the `weights` and `subset` expressions, and the `na_action`.
piece_input <- function(recipe, table) {
  quosure <- function(expression) {
    if (is.null(expression)) {
      rlang::quo()
    } else {
      rlang::new_quosure(expression, environment(recipe$formula))
    }
  }
  formula_input(
    recipe$formula,
    table,
    quosure(recipe$weights),
    quosure(recipe$subset),
    recipe$na_action,
    NULL
  )
}

# What a piece's rows were computed to be, as a list named by the expression. Factors become text.
computed_values <- function(frame, recipe) {
  layout <- frame$layout
  calls <- lengths(layout$calls) > 0
  values <- c(frame$variables[calls], frame[c("y", "weights", "offset")])
  names(values) <- c(
    layout$labels[calls],
    response_name(layout),
    deparse1(recipe$weights),
    toString(vapply(layout$offsets, deparse1, ""))
  )
  lapply(Filter(Negate(is.null), values), function(value) {
    matrix(if (is.factor(value)) as.character(value) else unclass(value), NROW(value))
  })
}

# Every factor gets an indicator for each level that this piece has. The `sample` of its rows
# includes each of those levels, and lets the pieces be compared.
reduce_piece <- function(table, recipe) {
  if (!is.data.frame(table)) {
    abort("data", "{.arg read} must return a data frame, not {describe_value(table)}.")
  }
  if (nrow(table) == 0) {
    return(list(n_missing = 0, n_ignored = 0))
  }
  input <- piece_input(recipe, table)
  if (!is.null(recipe$subset) && !is.logical(evaluate_argument(input$subset, table, "subset"))) {
    abort("argument", "With {.fn chunks}, {.arg subset} must be logical.")
  }
  frame <- formula_frame(input)
  has_weight <- is.null(frame$weights) || !isTRUE(all(frame$weights == 0))
  counts <- list(n_missing = length(frame$na.action), n_ignored = length(frame$rows))
  if (length(frame$rows) == 0 || !has_weight) {
    return(counts)
  }
  design <- new_design(frame, numeric_response, TRUE, contrasts = NA)
  n <- design$x$n
  is_factor <- vapply(design$model$coding$described, function(one) !is.null(one$levels), TRUE)
  firsts <- lapply(design$variables[is_factor], function(values) which(!duplicated(values)))
  sampled <- frame_rows(
    design[names(design) != "x"],
    sort(unique(c(as.integer(seq(1, n, length.out = 24)), unlist(firsts))))
  )
  needed <- unique(c(
    frame$layout$inputs,
    frame$layout$response_inputs,
    all.vars(recipe$weights),
    all.vars(recipe$subset)
  ))
  c(
    reduce_rows(design$x, design$y - (design$offset %||% 0), design$weights),
    list(
      n = n,
      n_missing = counts$n_missing,
      n_ignored = counts$n_ignored - n,
      log_weights = sum(log(design$weights %||% 1)),
      least_weight = min(1, design$weights),
      layout = frame$layout[c("labels", "term_labels")],
      coding = design$model$coding,
      sample = lapply(as.list(table)[names(table) %in% needed], take_rows, sampled$rows),
      values = computed_values(sampled, recipe)
    )
  )
}

reduce_pieces <- function(items, positions, recipe, read, progress = function(count) NULL) {
  rlang::local_options(karush.threads = recipe$threads)
  lapply(seq_along(items), function(k) {
    on.exit(progress(positions[k]))
    withCallingHandlers(reduce_piece(read(items[[k]]), recipe), error = function(cause) {
      abort(
        "piece",
        "Piece {describe_piece(items[[k]], positions[k])} failed.",
        parent = cause,
        piece = positions[k]
      )
    })
  })
}

read_pieces <- function(data, recipe, control) {
  bar <- if (control$progress) {
    cli::cli_progress_bar("Reading", total = length(data$items), auto_terminate = FALSE)
  }
  show <- function(count) if (control$progress) cli::cli_progress_update(id = bar, set = count)
  recipe$threads <- if (has_plan()) worker_threads(control$threads) else control$threads
  pieces <- if (has_plan()) {
    over_plan(data$items, reduce_pieces, recipe, data$read, "pieces", show)
  } else {
    reduce_pieces(data$items, seq_along(data$items), recipe, data$read, show)
  }
  Map(
    function(piece, position) c(piece, name = describe_piece(data$items[[position]], position)),
    pieces,
    seq_along(pieces)
  )
}
