# The other kernels, on up to 6,000 rows of each set, and the radial kernel on sparse data.
source(file.path(bench_folder, "peers-kernel.R"))

sets <- c("spam", "letter2", "friedman1", "threenorm", "cadata", "pendigits", "satellite", "dna")
grid <- expand.grid(
  set = sets,
  kernel = c("polynomial", "sigmoid", "laplace", "linear"),
  stringsAsFactors = FALSE
)
dense <- Map(
  function(set, kernel) {
    function() {
      kernel_contenders(standardised(some_rows(data_sets[[set]](), 6000)), kernel)[
        if (kernel == "laplace") c(1, 3) else 1:2
      ]
    }
  },
  grid$set,
  grid$kernel
)
c(
  stats::setNames(dense, paste(grid$kernel, grid$set)),
  list("sparse a9a" = function() kernel_contenders(data_sets$a9a()), "sparse w8a" = function() {
    kernel_contenders(data_sets$w8a())
  })
)
