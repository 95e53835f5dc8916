# A model must not carry the environment of its formula, which may hold anything, and must not
# count on finding it again. So it keeps its own copy of just the objects that its calls name.

portable_environment <- function(calls, inputs, env) {
  if (length(calls) == 0) {
    return(baseenv())
  }
  needs <- codetools::findGlobals(as.function(list(as.call(c(quote(list), calls)))), merge = FALSE)
  copy_objects(setdiff(needs$variables, inputs), needs$functions, env, list())
}

kept_objects <- function(env) {
  if (identical(env, baseenv())) list() else as.list(env, all.names = TRUE)
}

# `copied` pairs the functions being copied with their new environments, so that recursion ends.
copy_objects <- function(variables, functions, from, copied, to = new.env(parent = baseenv())) {
  for (name in c(functions, variables)) {
    value <- get0(name, from, mode = if (name %in% variables) "any" else "function")
    if (exists(name, from) && !identical(value, get0(name, baseenv()))) {
      assign(name, if (is.function(value)) portable_function(value, copied) else value, to)
    }
  }
  to
}

portable_function <- function(original, copied = list()) {
  if (is.primitive(original) || isNamespace(environment(original))) {
    return(original)
  }
  copy <- utils::removeSource(original)
  earlier <- Find(function(entry) identical(entry$original, original), copied)
  environment(copy) <- earlier$env %||% new.env(parent = baseenv())
  if (is.null(earlier)) {
    needs <- codetools::findGlobals(original, merge = FALSE)
    copied <- c(copied, list(list(original = original, env = environment(copy))))
    copy_objects(needs$variables, needs$functions, environment(original), copied, environment(copy))
  }
  copy
}
