withr::local_options(warnPartialMatchDollar = TRUE, .local_envir = testthat::teardown_env())
