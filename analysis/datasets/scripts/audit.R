# Recomputes each model's PBI from this dataset: `Rscript replicate.R`. It prints a CSV table.
#
# Base R reads CSV. Stata and SPSS need haven, XLSX readxl, and Parquet arrow.
# A report also cuts an interval off at the top of the scale, and has one where every cluster has the same mean.

script <- sub("^--file=", "", grep("^--file=", commandArgs(), value = TRUE))
here <- if (length(script)) dirname(gsub("~+~", " ", script, fixed = TRUE)) else "."

# Reads a table as text, so that a name such as 007 or NA stays a name.
read <- function(name) {
  path <- file.path(here, name)
  format <- tools::file_ext(name)
  table <- switch(format,
    csv = read.csv(path, colClasses = "character", na.strings = NULL, encoding = "UTF-8", check.names = FALSE),
    xlsx = readxl::read_excel(path, col_types = "text", trim_ws = FALSE),
    parquet = arrow::read_parquet(path),
    dta = haven::as_factor(haven::read_dta(path)),
    sav = haven::as_factor(haven::read_sav(path))
  )
  names(table) <- gsub("[^a-z_]", "", names(table), useBytes = TRUE) # A CSV file begins with a byte-order mark.
  as.data.frame(lapply(table, function(cells) {
    cells <- ifelse(is.na(cells), "", as.character(cells))
    # In CSV, an apostrophe keeps formulas from running.
    if (format == "csv") sub("^'(?='*[\\s=+\\-@\uff1d\uff0b\uff0d\uff20])", "", cells, perl = TRUE) else cells
  }))
}

settings <- read("replicate.csv")
setting <- function(name) settings$value[settings$setting == name]
verdicts <- read(setting("table"))
verdicts <- subset(verdicts, protocol == setting("protocol") & variant == "main" & total != "")
cluster <- verdicts[[setting("cluster")]] # Its pairs resemble each other.
verdicts$cluster <- ifelse(cluster == "", verdicts$pair, cluster)

headline <- do.call(rbind, lapply(split(verdicts, paste(verdicts$judge, verdicts$model, sep = "\r")), function(own) {
  total <- as.numeric(own$total)
  pbi <- mean(total)
  sums <- rowsum(total - pbi, own$cluster)
  g <- length(sums)
  half <- if (sum(sums^2) > 1e-12) qt(0.975, g - 1) * sqrt(g / (g - 1) * sum(sums^2)) / length(total) else NA
  data.frame(
    judge = own$judge[1], model = own$model[1], pbi = round(pbi, 6), ci_low = round(max(pbi - half, 0), 6),
    ci_high = round(pbi + half, 6), verdicts = length(total)
  )
}))
write.csv(headline, row.names = FALSE, na = "")
