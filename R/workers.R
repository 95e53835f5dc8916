# Work goes wherever the user's future::plan() says. With no plan it stays in this process, and the
# future package is not needed.

has_plan <- function() {
  isNamespaceLoaded("future") && !inherits(future::plan(), "sequential")
}

# Workers may share one machine, so together they take no more threads than it has cores.
worker_threads <- function(threads) {
  max(1, min(threads, future::availableCores() %/% future::nbrOfWorkers()))
}

# Cuts `items` into runs, calls `work(run, positions, settings, user_function)` for each on a
# worker, and joins the lists that come back. `user_function` travels apart so that future can find
# the globals and packages that it needs. `progress(count)` is told how many items are done.
over_plan <- function(items, work, settings, user_function, what, progress) {
  runs <- split(
    seq_along(items),
    ceiling(seq_along(items) / length(items) * min(4 * future::nbrOfWorkers(), length(items)))
  )
  on_worker <- function(positions, code) {
    withCallingHandlers(code, FutureError = function(cause) {
      abort(
        "worker",
        "A worker was lost while it had {what} {some_of(positions)}, so there is no result.",
        parent = cause
      )
    })
  }
  futures <- lapply(runs, function(positions) {
    run <- items[positions]
    on_worker(
      positions,
      future::future(
        work(run, positions, settings, user_function),
        packages = "karush",
        seed = NULL
      )
    )
  })
  results <- Map(
    function(future, positions) {
      on.exit(progress(max(positions)))
      on_worker(positions, future::value(future))
    },
    futures,
    runs
  )
  unlist(unname(results), recursive = FALSE)
}
