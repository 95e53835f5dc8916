# Fits with probabilities. The objective is the log loss on a held-out third of the rows.
source(file.path(bench_folder, "peers-kernel.R"))

probability_case <- function(data) {
  data <- standardised(data)
  held <- sample(length(data$y), length(data$y) / 3)
  training <- list(x = data$x[-held, ], y = data$y[-held])
  log_loss <- function(probabilities) {
    -mean(log(probabilities[cbind(seq_along(held), match(data$y[held], colnames(probabilities)))]))
  }
  list(
    karush = contender(
      function() karush_kernel_fit(training, probability = TRUE),
      function(fit) log_loss(predict(fit, data$x[held, ], type = "prob"))
    ),
    e1071 = contender(
      function() e1071_fit(training, probability = TRUE),
      function(fit) {
        log_loss(attr(predict(fit, data$x[held, ], probability = TRUE), "probabilities"))
      },
      "e1071"
    )
  )
}

sets <- c("spam", "satellite", "vehicle", "sonar", "vowel", "glass", "svmguide1", "pendigits")
sapply(sets, function(name) function() probability_case(data_sets[[name]]()), simplify = FALSE)
