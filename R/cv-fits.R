# Scoring the cells of a search on some folds. A fold has its training `frame`, and the held-out
# `data`, `y` and `weights`. A fold's result has, for each cell, its `scores`, whether it
# `converged` and its `errors`; and the number of rows that went `unscored`.

# Computes `value` once for each `key`, if there is a memo to keep it in. Only the latest value
# under each name is kept, which bounds the memory.
remember <- function(memo, name, key, value) {
  if (is.null(memo)) {
    return(value)
  }
  if (is.null(memo[[name]]) || !identical(memo[[name]]$key, key)) {
    memo[[name]] <- NULL
    memo[[name]] <- list(key = key, value = value)
  }
  memo[[name]]$value
}

# What a default method takes in place of `x`. With `plan_only` a support vector method returns its
# model and design unsolved.
fold_input <- function(frame, memo = NULL, plan_only = FALSE) {
  frame$memo <- memo
  structure(list(frame = frame, plan_only = plan_only), class = "karush_fold")
}

is_plan_only <- function(x) inherits(x, "karush_fold") && x$plan_only

# Returns the error, if it is one that other cells or folds may not have.
try_cell <- function(search, cell, input, start = NULL) {
  arguments <- c(search$cells[[cell]], search$arguments)
  if (!is.null(start)) {
    arguments$control$start <- start
  }
  tryCatch(
    withCallingHandlers(
      rlang::exec(search$method, input, !!!arguments),
      karush_warning = function(warning) invokeRestart("muffleWarning")
    ),
    karush_error = function(error) {
      if (inherits(error, "karush_error_argument") && !inherits(error, "karush_error_infeasible")) {
        stop(error)
      }
      error
    }
  )
}

# Takes out of a fold the held-out rows that have a level which its training rows lack, and returns
# the design of the rest.
held_out_design <- function(model, fold) {
  tryCatch(replay_design(model, fold$data), karush_error_unseen_level = function(error) {
    for (field in c("data", "y", "weights")) {
      fold[[field]] <- take_rows(fold[[field]], -error$rows)
    }
    fold$result$unscored <- fold$result$unscored + length(error$rows)
    held_out_design(model, fold)
  })
}

note_cell <- function(fold, cell, search, model, predicted, converged) {
  if (search$metric$type == "decision") {
    attr(predicted, "classes") <- levels(model$y)[model$classes]
  }
  if (length(fold$y) > 0) {
    fold$result$scores[cell] <- search$metric$score(fold$y, predicted, fold$weights)
  }
  fold$result$converged[cell] <- converged
}

# One fit after another, each starting from the last where that helps.
score_by_fits <- function(fold, cells, search) {
  start <- NULL
  for (cell in cells) {
    fit <- try_cell(search, cell, fold_input(fold$frame, fold$memo), start)
    if (inherits(fit, "error")) {
      fold$result$errors[[cell]] <- fit
      next
    }
    if (!fit$coding$as_given) {
      held_out_design(fit, fold)
    }
    note_cell(
      fold,
      cell,
      search,
      fit,
      predict(fit, fold$data, type = search$metric$type),
      all(fit$certificate$converged)
    )
    if (inherits(fit, "karush_support_vector")) start <- fit
  }
}

# The compiled search's job for cells that differ only in cost, or NULL if it does not apply.
plan_cost_path <- function(fold, cells, search) {
  costs <- vapply(
    search$cells[cells],
    function(cell) {
      check_number(
        c(cell[["cost"]], search$arguments[["cost"]], 1)[1],
        above = 0,
        infinite = TRUE,
        name = "cost"
      )
    },
    0
  )
  plan <- if (all(is.finite(costs))) {
    try_cell(search, cells[1], fold_input(fold$frame, fold$memo, plan_only = TRUE))
  }
  model <- plan[["model"]]
  if (
    is.null(model) ||
      has_weights(model) ||
      is_external(model$kernel) ||
      !is.null(model[["nu"]])
  ) {
    return(NULL)
  }
  held_out <- held_out_design(model, fold)
  if (
    length(held_out$incomplete) > 0 ||
      as.double(plan$design$x$n) * n_problems(model) * length(cells) > 2^27
  ) {
    return(NULL)
  }
  job <- list(
    task = native_task(model, plan$design),
    kernel = native_kernel(model$kernel),
    x = plan$design$x,
    held_out = held_out$x,
    products = training_products(model, plan$design),
    scaling = model$scaling,
    cost_factors = costs / costs[1]
  )
  list(fold = fold, cells = cells, model = model, offset = held_out$offset, job = job)
}

score_cost_paths <- function(paths, search, report) {
  control <- svm_defaults(
    search$arguments$control,
    paths[[1]]$model,
    "kernel dual",
    paths[[1]]$job$x
  )
  control$max_time <- control$max_time * sum(lengths(lapply(paths, `[[`, "cells")))
  control$report <- report
  # Later kernels in a grid tend to be the harder ones, and threads finish together if those go
  # first.
  paths <- rev(paths)
  solved <- tryCatch(
    native(ffi_svm_search, paths = lapply(paths, `[[`, "job"), control = control),
    karush_error_numerical = function(error) NULL
  )
  for (k in seq_along(paths)) {
    path <- paths[[k]]
    # A whole fit has a second solver for a polynomial kernel.
    if (
      is.null(solved) ||
        (!all(solved[[k]]$converged == 1) && has_second_solver(path$model, path$job$x))
    ) {
      score_by_fits(path$fold, path$cells, search)
      next
    }
    width <- n_problems(path$model)
    for (step in seq_along(solved[[k]]$converged)) {
      scores <- solved[[k]]$scores[, (step - 1) * width + seq_len(width), drop = FALSE]
      predicted <- switch(
        search$metric$type,
        response = user_response(path$model, scores, path$offset),
        class = as_classes(path$model, choose_classes(path$model, scores)),
        decision = label_scores(path$model, scores)
      )
      note_cell(
        path$fold,
        path$cells[step],
        search,
        path$model,
        predicted,
        solved[[k]]$converged[step] == 1
      )
    }
  }
}

# `progress(count)` is told how many fits are done.
score_folds <- function(folds, make_fold, search, progress = function(count) NULL) {
  count <- length(search$cells)
  done <- 0
  waiting <- list()
  run_waiting <- function() {
    size <- sum(lengths(lapply(waiting, `[[`, "cells")))
    if (size > 0) {
      score_cost_paths(waiting, search, function(share) {
        progress(done + if (is.na(share)) 0 else share * size)
      })
    }
    done <<- done + size
    waiting <<- list()
  }
  folds <- lapply(folds, function(number) {
    fold <- list2env(make_fold(number))
    fold$memo <- new.env()
    fold$result <- list(
      scores = rep(NA_real_, count),
      converged = rep(TRUE, count),
      errors = vector("list", count),
      unscored = 0
    )
    for (cells in search$groups) {
      path <- if (search$has_cost_paths) plan_cost_path(fold, cells, search)
      waiting <<- c(waiting, if (!is.null(path)) list(path))
      if (is.null(path)) {
        score_by_fits(fold, cells, search)
        progress(done <<- done + length(cells))
      }
    }
    # Folds run together to keep the threads busy, but only while their data is small.
    if (
      !is.null(fold$memo$products) ||
        sum(vapply(waiting, function(path) count_entries(path$job$x), 0)) > 5e7
    ) {
      run_waiting()
    }
    if (length(waiting) == 0) {
      rm(list = c("frame", "data", "memo"), envir = fold)
    }
    fold
  })
  run_waiting()
  lapply(folds, `[[`, "result")
}
