# Radial fits with default settings. Our time includes the certificate and the fitted values.
source(file.path(bench_folder, "peers-kernel.R"))

Map(
  function(name, cost) {
    function() kernel_contenders(standardised(data_sets[[name]]()), cost = cost)
  },
  names(radial_costs),
  radial_costs
)
