# A recipe, a workflow and tune_grid() with each engine. The objective is 1 minus the best AUC.
workflow_case <- function(formula, name) {
  if (!all(vapply(c("tune", "modeldata"), requireNamespace, TRUE, quietly = TRUE))) {
    skip_case()
  }
  data <- getExportedValue("modeldata", name)
  recipe <- recipes::recipe(formula, data) |>
    recipes::step_impute_median(recipes::all_numeric_predictors()) |>
    recipes::step_impute_mode(recipes::all_nominal_predictors()) |>
    recipes::step_dummy(recipes::all_nominal_predictors()) |>
    recipes::step_zv(recipes::all_predictors())
  folds <- rsample::vfold_cv(data, 5)
  grid <- expand.grid(cost = c(0.5, 2, 8), rbf_sigma = c(0.01, 0.05))
  engine <- function(name) {
    spec <- parsnip::svm_rbf(
      "classification",
      name,
      cost = parsnip::tune(),
      rbf_sigma = parsnip::tune()
    )
    contender(
      function() tune::tune_grid(workflows::workflow(recipe, spec), folds, grid = grid),
      function(tuned) 1 - tune::show_best(tuned, metric = "roc_auc")$mean[1],
      name
    )
  }
  list(karush = engine("karush"), kernlab = engine("kernlab"))
}

list(penguins = function() workflow_case(species ~ ., "penguins"), credit_data = function() {
  workflow_case(Status ~ ., "credit_data")
})
