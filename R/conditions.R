# Messages are cli templates. Users' text only ever enters them as an interpolated value.

abort <- function(kind, message, ..., .envir = parent.frame()) {
  classes <- c(paste0("karush_error_", kind), "karush_error")
  cli::cli_abort(message, ..., class = classes, call = NULL, .envir = .envir)
}

warn <- function(kind, message, ..., .envir = parent.frame()) {
  classes <- c(paste0("karush_warning_", kind), "karush_warning")
  cli::cli_warn(message, ..., class = classes, .envir = .envir)
}

# Gives an error in someone else's code the package's class, and says what was being done.
with_context <- function(code, kind, message, ..., .envir = parent.frame()) {
  withCallingHandlers(code, error = function(cause) {
    if (!inherits(cause, "karush_error")) abort(kind, message, parent = cause, ..., .envir = .envir)
  })
}

# A list for a message: the first few values, and a count of the rest.
some_of <- function(values, most = 8) {
  shown <- utils::head(values, most)
  if (is.character(shown)) {
    shown <- encodeString(shown, quote = "\"")
  }
  rest <- length(values) - length(shown)
  paste0(paste(shown, collapse = ", "), if (rest > 0) paste(" and", format_count(rest), "more"))
}

format_count <- function(count) {
  format(count, big.mark = ",", scientific = FALSE, trim = TRUE)
}

count_of <- function(count, one, many = paste0(one, "s")) {
  paste(format_count(count), if (count == 1) one else many)
}

rows_named <- function(rows) {
  paste(if (length(rows) == 1) "row" else "rows", some_of(rows))
}
