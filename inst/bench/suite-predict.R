# Predicting 3,000 rows from a radial fit to up to 8,000. The objective is the error rate or RMSE.
source(file.path(bench_folder, "peers-kernel.R"))

predict_case <- function(data, cost) {
  new <- data$x[1:3000, ]
  error <- function(predicted) {
    if (is.factor(data$y)) {
      mean(predicted != data$y[1:3000])
    } else {
      sqrt(mean((predicted - data$y[1:3000])^2))
    }
  }
  ours <- karush_kernel_fit(data, cost = cost)
  theirs <- if (requireNamespace("e1071", quietly = TRUE)) e1071_fit(data, cost = cost)
  list(
    karush = contender(function() predict(ours, new), error),
    e1071 = contender(function() predict(theirs, new), error, "e1071"),
    oneDAL = onedal_contender(data, cost, n_predicted = 3000)
  )
}

Map(
  function(name, cost) {
    function() predict_case(standardised(some_rows(data_sets[[name]](), 8000)), cost)
  },
  names(radial_costs),
  radial_costs
)
