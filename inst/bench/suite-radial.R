# Radial fits with default settings. Our time includes the certificate and the fitted values.
source(file.path(bench_folder, "peers-kernel.R"))

costs <- c(
  spam = 1,
  letter2 = 10,
  letter = 10,
  friedman1 = 1,
  threenorm = 1,
  cadata = 1,
  pendigits = 1,
  cpusmall = 1
)
Map(
  function(name, cost) {
    function() kernel_contenders(standardised(data_sets[[name]]()), cost = cost)
  },
  names(costs),
  costs
)
