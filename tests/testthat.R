library(testthat)
library(karush)

test_check("karush")
