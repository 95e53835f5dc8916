# Least squares from the reduced pieces of chunks.R.

is_pooled <- function(model) !is.null(model[["pooled"]])

check_rows_kept <- function(model) {
  if (is_pooled(check_model(model))) {
    abort(
      "model",
      "A model fitted to {.fn chunks} keeps no rows; use {.fn predict} on a piece as \\
      {.arg newdata}."
    )
  }
  model
}

# What each piece needs to compute its rows, with only the objects that this names.
new_recipe <- function(input) {
  expression_of <- function(quosure) if (!rlang::quo_is_missing(quosure)) rlang::quo_squash(quosure)
  recipe <- list(
    formula = input$formula,
    weights = expression_of(input$weights),
    subset = expression_of(input$subset),
    na_action = input$na_action
  )
  env <- environment(input$formula)
  # A bare name is a column. Its namesake outside the data must not stand in for it.
  calls <- Filter(
    is.call,
    c(sum_operands(input$formula[[length(input$formula)]]), input$formula[[2]])
  )
  kept <- kept_objects(portable_environment(unname(calls), NULL, env))
  for (name in c("weights", "subset")[vapply(recipe[c("weights", "subset")], is.call, TRUE)]) {
    kept <- c(
      kept,
      kept_objects(portable_environment(
        list(recipe[[name]]),
        NULL,
        rlang::quo_get_env(input[[name]])
      ))
    )
  }
  environment(recipe$formula) <- list2env(kept, parent = baseenv())
  recipe
}

# One column of the pieces' samples, end to end.
join_samples <- function(pieces, name) {
  parts <- lapply(pieces, function(piece) piece$sample[[name]])
  kinds <- vapply(
    parts,
    function(part) {
      if (is.factor(part) || is.character(part)) {
        "text"
      } else if (is.numeric(part)) {
        "numbers"
      } else {
        class(part)[1]
      }
    },
    ""
  )
  if (any(kinds != kinds[1])) {
    abort(
      "data",
      c(
        "Column {.var {name}} holds {kinds[1]} in piece {pieces[[1]]$name}, but \\
        {kinds[kinds != kinds[1]][1]} in piece {pieces[[which(kinds != kinds[1])[1]]]$name}.",
        i = "Have {.arg read} fix each column's type, as {.arg colClasses} does in {.fn read.csv}."
      )
    )
  }
  orders <- unique(Filter(Negate(is.null), lapply(parts, levels)))
  if (length(orders) == 0 || (length(orders) == 1 && all(vapply(parts, is.factor, TRUE)))) {
    joined <- do.call(if (is.matrix(parts[[1]])) rbind else c, unname(parts))
    return(
      if (is.factor(joined)) {
        `attr<-`(joined, "contrasts", attr(parts[[1]], "contrasts"))
      } else {
        joined
      }
    )
  }
  text <- unlist(lapply(parts, as.character))
  levels <- unique(c(unlist(orders[order(-lengths(orders))]), text))
  numbers <- suppressWarnings(as.numeric(levels))
  keys <- if (anyNA(numbers)) identity else as.numeric
  if (!any(vapply(orders, function(own) is.unsorted(keys(own)), TRUE))) {
    levels <- levels[order(keys(levels))]
  }
  factor(text, levels, ordered = is.ordered(parts[[1]]))
}

abort_not_rowwise <- function(label, ...) {
  abort(
    "argument",
    c(
      "{.code {label}} depends on more than its own row, so it cannot be computed piece by piece.",
      i = "Give its constants yourself, as in {.code poly(x, 2, raw = TRUE)} or \\
      {.code scale(x, 10, 2)}."
    ),
    ...
  )
}

# The frame of all the samples. A term that has the same values there as in the pieces does not
# depend on other rows.
sample_frame <- function(pieces, recipe) {
  first <- pieces[[1]]
  for (piece in pieces) {
    differing <- c(
      setdiff(piece$layout$term_labels, first$layout$term_labels),
      setdiff(first$layout$term_labels, piece$layout$term_labels)
    )
    if (length(differing) > 0) {
      abort("data", "Pieces {first$name} and {piece$name} do not both have {some_of(differing)}.")
    }
  }
  table <- sapply(names(first$sample), join_samples, pieces = pieces, simplify = FALSE)
  n <- sum(vapply(pieces, function(piece) nrow(piece$values[[1]]), 0))
  frame <- withCallingHandlers(
    formula_frame(piece_input(
      recipe,
      structure(table, class = "data.frame", row.names = seq_len(n))
    )),
    karush_error = function(cause) if (!is.null(cause[["label"]])) abort_not_rowwise(cause$label)
  )
  if (length(frame$rows) != n) {
    abort_not_rowwise(deparse1(recipe$subset %||% recipe$formula))
  }
  values <- computed_values(frame, recipe)
  for (k in seq_along(values)) {
    parts <- lapply(pieces, function(piece) piece$values[[names(values)[k]]])
    same <- all(vapply(parts, NCOL, 0) == ncol(values[[k]])) &&
      isTRUE(all.equal(do.call(rbind, parts), values[[k]], tolerance = 1e-12))
    if (!same) abort_not_rowwise(names(values)[k])
  }
  frame
}

# The matrix that takes a piece's indicator columns, and its response, to the model's columns.
piece_map <- function(piece, model) {
  coding <- model$coding
  map <- matrix(0, piece$coding$p + 1, coding$p + 1)
  map[length(map)] <- 1
  own_terms <- match(model$layout$term_labels, piece$layout$term_labels)
  plain <- !coding$assign %in% vapply(coding$built, `[[`, 0, "position")
  map[cbind(match(own_terms[coding$assign[plain]], piece$coding$assign), which(plain))] <- 1
  for (term in coding$built) {
    parts <- Map(
      function(variable, full) {
        label <- model$layout$labels[variable]
        described <- coding$described[[variable]]
        own <- piece$coding$described[[match(label, piece$layout$labels)]]
        if (is.null(described$levels)) {
          return(diag(max(length(described$suffixes), 1)))
        }
        factor_columns(level_codes(own$levels, described$levels, label), described, full)
      },
      term$variables,
      term$full
    )
    map[
      which(piece$coding$assign == own_terms[term$position]),
      which(coding$assign == term$position)
    ] <- Reduce(function(a, b) kronecker(b, a), parts)
  }
  map
}

reduce_matrix <- function(rows) {
  last <- ncol(rows)
  reduce_rows(
    as_products(rows[, -last, drop = FALSE]),
    rows[, last],
    NULL,
    intercept = FALSE
  )$factor
}

# The pieces as one: the spread within each, and the spread of its centers about those of all.
merge_pieces <- function(pieces, model) {
  merged <- NULL
  for (piece in pieces) {
    map <- piece_map(piece, model)
    piece <- list(
      weight = piece$weight,
      centers = drop(piece$centers %*% map),
      factor = piece$factor %*% map
    )
    merged <- merged %||% list(weight = 0, centers = piece$centers)
    shift <- piece$centers - merged$centers
    share <- piece$weight / (merged$weight + piece$weight)
    merged$factor <- reduce_matrix(rbind(
      merged$factor,
      piece$factor,
      sqrt(merged$weight * share) * shift
    ))
    merged$centers <- merged$centers + share * shift
    merged$weight <- merged$weight + piece$weight
  }
  merged
}

# A few rows with no intercept that have the same solution as all the data.
pooled_problem <- function(merged, model) {
  rows <- rbind(merged$factor, if (!model$intercept) sqrt(merged$weight) * merged$centers)
  rows <- rows * sqrt(nrow(rows) / merged$weight)
  x <- rows[, -ncol(rows), drop = FALSE]
  list(
    x = as_products(x),
    y = rows[, ncol(rows)],
    weights = rep(merged$weight / nrow(rows), nrow(rows)),
    units = model$units,
    lambda = model$lambda,
    intercept = FALSE,
    rounding = .Machine$double.eps *
      (8 *
        abs(utils::head(merged$centers, -1)) +
        sqrt(model$x$n) / 8 * column_lengths(x) / sqrt(nrow(x)))
  )
}

column_lengths <- function(x) {
  vapply(seq_len(ncol(x)), function(j) norm(x[, j, drop = FALSE], "F"), 0)
}

fit_pooled_lm <- function(input, settings, control) {
  if (settings$solver %in% c("gd", "sgd", "cg")) {
    abort("argument", "{.fn chunks} needs a direct {.arg solver}.")
  }
  recipe <- new_recipe(input)
  all_pieces <- read_pieces(input$data, recipe, control)
  total <- function(field) sum(as.double(unlist(lapply(all_pieces, `[[`, field))))
  pieces <- Filter(function(piece) !is.null(piece[["n"]]), all_pieces)
  if (length(pieces) == 0) {
    abort("data", "There are no rows to fit in any piece.")
  }

  frame <- sample_frame(pieces, recipe)
  intercept <- settings$intercept && frame$layout$intercept
  coding <- learn_coding(frame, check_contrasts(settings$contrasts, frame$layout), intercept)
  model <- list(
    format_version = format_version,
    layout = frame$layout,
    coding = coding,
    intercept = intercept,
    call = model_call("fit_lm", input, NULL),
    lambda = settings$lambda,
    units = rep(1, coding$p),
    x = list(n = total("n"), p = coding$p),
    recipe = recipe
  )
  merged <- merge_pieces(pieces, model)
  centers <- utils::head(merged$centers, -1)
  if (settings$scale) {
    sds <- column_lengths(merged$factor)[seq_len(coding$p)] /
      sqrt(merged$weight - min(vapply(pieces, `[[`, 0, "least_weight")))
    scaled <- setdiff(which(sds > 0), coding$indicators)
    model$units[scaled] <- sds[scaled]
  }
  problem <- pooled_problem(merged, model)
  solved <- run_lm_solver(problem, if (settings$solver == "svd") "svd" else "qr", control)
  model$w <- solved$coefficients[-1]
  model$b <- if (intercept) merged$centers[coding$p + 1] - sum(centers * model$w) else 0
  model$solver <- solved$solver
  model$certificate <- lm_certificate(solved, solved$solver$tol)
  model$factor <- lm_factor(solved)
  model$factor$centers <- centers * intercept
  model$pooled <- list(
    weight = merged$weight,
    log_weights = total("log_weights"),
    weighted = !is.null(recipe$weights),
    n_missing = total("n_missing"),
    n_ignored = total("n_ignored"),
    response_mean = merged$centers[coding$p + 1],
    residual_length = weighted_length(solved$residuals, problem),
    response_length = weighted_length(problem$y, problem),
    explained_length = weighted_length(problem$y - solved$residuals, problem)
  )
  warn_about_lm(model, "qr")
  new_model(model, "karush_lm")
}

recertify_pooled <- function(model, data) {
  if (is.data.frame(data)) {
    data <- chunks(list(data), identity)
  }
  if (!inherits(data, "karush_chunks")) {
    abort_argument("data", "`chunks()` or a data frame", data)
  }
  pieces <- Filter(
    function(piece) !is.null(piece[["n"]]),
    read_pieces(data, model$recipe, fit_control())
  )
  if (sum(vapply(pieces, `[[`, 0, "n")) != model$x$n) {
    abort(
      "new_data",
      "The model was fitted to {count_of(model$x$n, 'row')}, and this data has another number."
    )
  }
  sample_frame(pieces, model$recipe)
  merged <- merge_pieces(pieces, model)
  problem <- pooled_problem(merged, model)
  proof <- native(ffi_lm_certify, problem = problem, coefficients = c(0, model$w))
  # The intercept is right if the fit passes through the centers.
  terms <- c(model$b, merged$centers * c(model$w, -1))
  spread <- weighted_length(problem$y, problem) / sqrt(merged$weight)
  miss <- if (model$intercept) {
    (abs(sum(terms)) - 16 * .Machine$double.eps * sum(abs(terms))) / max(spread, 1e-300)
  } else {
    0
  }
  proof$excess <- max(proof$excess, miss)
  proof$certificate[5] <- max(proof$certificate[5], miss)
  lm_certificate(proof, model$solver$tol)
}
