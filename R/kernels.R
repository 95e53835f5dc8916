# In the order of kernel_kind in src/core/kernel.h.
kernel_names <- c("linear", "polynomial", "radial", "sigmoid", "laplace")

# `gamma` stays NULL until the columns are known.
new_kernel <- function(kernel, gamma, degree, coef0) {
  list(
    name = check_choice(kernel, kernel_names),
    gamma = if (!is.null(gamma)) check_number(gamma, above = 0),
    degree = check_number(degree, least = 1, most = 100, whole = TRUE),
    coef0 = check_number(coef0)
  )
}

native_kernel <- function(kernel) {
  c(kernel, code = match(kernel$name, kernel_names) - 1L)
}

is_linear <- function(kernel) identical(kernel$name, "linear")

# Whether adding a constant to a column leaves the model as it was.
is_shift_free <- function(kernel, intercept) {
  kernel$name %in% c("radial", "laplace") || (is_linear(kernel) && intercept)
}

# Whether every kernel matrix is positive semidefinite, so that the dual problem is convex.
is_convex <- function(kernel) {
  kernel$name != "sigmoid" && (kernel$name != "polynomial" || kernel$coef0 >= 0)
}

describe_kernel <- function(kernel) {
  shown <- switch(
    kernel$name,
    linear = character(),
    polynomial = c("degree", "gamma", "coef0"),
    sigmoid = c("gamma", "coef0"),
    "gamma"
  )
  settings <- paste(shown, vapply(kernel[shown], format, "", digits = 4), collapse = ", ")
  paste0(kernel$name, " kernel", if (length(shown) > 0) paste0(" (", settings, ")"))
}
