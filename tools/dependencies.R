# Installs the packages that the named fields of DESCRIPTION list, and the programs that the
# vignettes and checks need. Debian's built packages are used where they apply; the rest come from
# CRAN.
#
#   Rscript tools/dependencies.R FIELD ... [--apt=PACKAGE,...]
arguments <- commandArgs(trailingOnly = TRUE)
is_apt <- startsWith(arguments, "--apt=")
programs <- unlist(strsplit(sub("^--apt=", "", arguments[is_apt]), ","))

entries <- trimws(unlist(strsplit(read.dcf("DESCRIPTION", arguments[!is_apt]), ",")))
packages <- sub("\\s*\\(.*", "", entries)
least <- ifelse(grepl(">=", entries), gsub(".*>=\\s*|\\)", "", entries), "0.0")

lacking <- function() {
  has <- mapply(
    function(name, version) {
      nzchar(system.file(package = name)) && utils::packageVersion(name) >= version
    },
    packages,
    least
  )
  unique(packages[!has])
}

run <- function(command, arguments) {
  if (system2(command, arguments) != 0) stop("`", command, " ", arguments[1], "` failed.")
}

if (nzchar(Sys.which("apt-get")) && Sys.info()[["effective_user"]] == "root") {
  succeeds <- function(command) system(command, ignore.stdout = TRUE, ignore.stderr = TRUE) == 0
  wanted <- Filter(function(name) !succeeds(paste("dpkg -s", name)), programs)
  if (R.home() == "/usr/lib/R") {
    wanted <- c(wanted, sprintf("r-cran-%s", tolower(lacking())))
  }
  if (length(wanted) > 0) {
    Sys.setenv(DEBIAN_FRONTEND = "noninteractive")
    run("apt-get", c("update", "-qq"))
    offered <- intersect(wanted, system2("apt-cache", "pkgnames", stdout = TRUE))
    run("apt-get", c("install", "-y", "-qq", "--no-install-recommends", offered))
  }
}

if (length(lacking()) > 0) {
  library_path <- .libPaths()[1]
  if (file.access(library_path, 2) != 0) {
    library_path <- path.expand(Sys.getenv("R_LIBS_USER"))
    dir.create(library_path, recursive = TRUE, showWarnings = FALSE)
    .libPaths(library_path)
  }
  if (identical(unname(getOption("repos")), "@CRAN@")) {
    utils::chooseCRANmirror(ind = 1)
  }
  utils::install.packages(lacking(), library_path, Ncpus = parallel::detectCores(), quiet = TRUE)
}
if (length(lacking()) > 0) {
  stop("Could not install: ", toString(lacking()))
}
