# What the plots share. Colours are Okabe and Ito's, which colour-blind readers can tell apart, and
# whatever has a colour also has its own shape or line.

plot_colours <- function(count) {
  rep_len(
    c("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#F0E442", "#000000"),
    count
  )
}

plot_shapes <- function(count) rep_len(c(16, 17, 15, 18, 3, 4, 8), count)

lighten <- function(colours, share = 0.82) {
  grDevices::rgb(t(grDevices::col2rgb(colours)) * (1 - share) + 255 * share, maxColorValue = 255)
}

# Opens an empty plot. The user's `...` override the defaults, and `note` goes under the axis.
open_plot <- function(x, y, defaults, ..., note = NULL) {
  arguments <- utils::modifyList(utils::modifyList(list(las = 1), defaults), list(...))
  do.call(
    graphics::plot.default,
    c(list(range(x, finite = TRUE), range(y, finite = TRUE), type = "n"), arguments),
    quote = TRUE
  )
  if (length(note) > 0) {
    graphics::mtext(paste(note, collapse = "; "), side = 1, line = 4, cex = 0.75)
  }
}

# A key above the plot, where it hides no data.
add_key <- function(labels, ...) {
  per_row <- min(length(labels), 5)
  graphics::legend(
    "bottom",
    legend = paste0(labels, "   "),
    ...,
    ncol = per_row,
    inset = c(0, 1),
    xpd = NA,
    bty = "n",
    cex = 0.8,
    x.intersp = 0.6,
    text.width = NA,
    seg.len = 1.6
  )
}

# Evenly spaced values across the open plot's first or second axis.
axis_values <- function(axis, count) {
  limits <- graphics::par("usr")[2 * axis - 1:0]
  seq(min(limits), max(limits), length.out = count)
}

add_contour <- function(x, y, z, levels, ...) {
  if (diff(range(z, finite = TRUE)) > 0) {
    graphics::contour(
      x,
      y,
      matrix(z, length(x)),
      levels = levels,
      add = TRUE,
      drawlabels = FALSE,
      ...
    )
  }
}

# Colours each cell of a grid by its code, from 1.
add_regions <- function(x, y, codes, colours) {
  raster <- identical(grDevices::dev.capabilities("rasterImage")$rasterImage, "yes")
  graphics::image(
    x,
    y,
    matrix(codes, length(x)),
    col = colours,
    breaks = 0:length(colours) + 0.5,
    add = TRUE,
    useRaster = raster
  )
  graphics::box()
}

# The positions of the variables that the user picked, or of the first few.
pick_variables <- function(vars, names, count, usable = seq_along(names)) {
  if (is.null(vars)) {
    return(utils::head(usable, count))
  }
  positions <- if (is.character(vars)) match(vars, names) else vars
  if (
    !length(positions) %in% seq_len(count) ||
      !all(positions %in% usable) ||
      anyDuplicated(positions)
  ) {
    abort_argument("vars", paste("up to", count, "of", some_of(names[usable])), vars)
  }
  positions
}

describe_slice <- function(values) {
  if (length(values) == 0) {
    return(NULL)
  }
  shown <- utils::head(values, 3)
  settings <- paste(
    names(shown),
    "=",
    vapply(shown, function(value) format(value[1], digits = 3), "")
  )
  paste0(
    "Slice at ",
    toString(settings),
    if (length(values) > 3) paste(", and", length(values) - 3, "more")
  )
}

plot_convergence <- function(path, ...) {
  measure <- intersect(c("dual", "gradient_norm", "violation"), names(path))[1]
  values <- if (measure == "dual") path$objective - path$dual else path[[measure]]
  values[!(is.finite(values) & values > 0)] <- NA
  if (all(is.na(values))) {
    values[] <- .Machine$double.eps
  }
  label <- c(
    dual = "Duality gap",
    gradient_norm = "Length of the gradient",
    violation = "Constraint violation"
  )
  open_plot(
    path$iteration,
    values,
    list(xlab = "Iteration", ylab = label[[measure]], log = "y", las = 0),
    ...
  )
  graphics::grid()
  graphics::lines(
    path$iteration,
    values,
    type = if (nrow(path) > 50) "l" else "o",
    pch = 16,
    lwd = 2,
    col = plot_colours(1)
  )
}

add_descent_path <- function(x, y) {
  graphics::lines(x, y, type = "o", pch = 16, cex = 0.5, col = plot_colours(2)[2])
  graphics::points(x[c(1, length(x))], y[c(1, length(y))], pch = c(0, 8), cex = 1.5, lwd = 2)
}
