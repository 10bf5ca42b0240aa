# Recomputes the report's headline from this dataset: `Rscript replicate.R`. It prints a CSV table.
#
# Base R reads CSV. Stata and SPSS need haven, XLSX readxl, and Parquet arrow. The numbers are unweighted.
# The intervals are the calibrated ones, and are blank where the report uses another method.
# `mea` marks the sample's MEA condition. Only the report tests whether its lead is more than chance.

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

key <- function(...) paste(..., sep = "\r")
distinct <- function(values, group) ave(match(values, values), group, FUN = function(v) length(unique(v)))

# A mean of the responses' means, or a difference of two, with its 95% interval.
estimate <- function(b, sign = 1) {
  cell <- key(b$issue, b$side)
  response <- key(b$stimulus, b$side)
  prompt <- key(b$issue, b$cluster)
  n <- ave(b$score, response, FUN = length)
  k <- distinct(b$stimulus, cell)
  share <- 1 / n / distinct(b$stimulus, b$side)
  value <- sum(sign * share * b$score)
  prompts <- distinct(prompt, cell) - 1
  if (min(prompts) == 0) return(c(value, NA, NA))
  residual <- b$score - ave(b$score / n / k, cell, FUN = sum)
  within <- ifelse(n > 1, (b$score - ave(b$score, response)) * sqrt(n / (n - 1)), residual)
  by_side <- function(values) ave(values, b$side, FUN = sum)
  own <- by_side(prompts * !duplicated(cell))
  offered <- by_side((b$prompts - 1) * !duplicated(cell))
  # A side with under 50 effective participants gets a wider interval.
  people <- round(1 / by_side(share * ave(share, key(b$side, b$participant), FUN = sum)), 6)
  if (min(people) < 2 || max(abs(ave(residual, response))) < 1e-12) return(c(value, NA, NA))
  few <- people < 50
  weight <- sign * share * ifelse(few, sqrt(people / (people - 1)), 1)
  df <- min(ifelse(own >= 0.9 * offered, offered, own), round(people[few]) - 1)

  spread <- function(residuals, cluster) sum(rowsum(weight * residuals, cluster, reorder = FALSE)^2)
  variance <- spread(residual * sqrt((prompts + 1) / prompts), prompt) + spread(residual, b$participant) -
    spread(residual, key(b$participant, prompt))
  half <- max(qt(0.975, df) * sqrt(max(variance, 0)), qnorm(0.975) * sqrt(spread(within, b$participant)))
  if (half < 1e-12) return(c(value, NA, NA))
  ends <- value + c(-half, half)
  sides <- length(unique(b$side))
  if (any(few) && sides == 1) { # Its approval's interval reaches at least as far as Wilson's.
    q <- half^2 / (value * (1 - value))
    ends <- c(ends, (value + q / 2 + c(-1, 1) * sqrt(half^2 + q^2 / 4)) / (1 + q))
  }
  c(value, max(min(ends), 1 - sides), min(max(ends), 1))
}

settings <- read("replicate.csv")
setting <- function(name, issue = "") settings$value[settings$setting == name & settings$issue == issue]

ratings <- read(setting("table"))
ratings <- ratings[ratings$source == setting("source") & tolower(ratings$excluded) == "false", ]
if (setting("item") != "all") ratings <- ratings[ratings$item == setting("item"), ]
block <- key(ratings$participant, ratings$stimulus)
ratings$score <- ave(as.numeric(ratings$score), match(block, block))
ratings$cluster <- ratings[[setting("cluster")]]
blocks <- ratings[!duplicated(block), ]

rows <- list()
add <- function(issue, condition, measure, side, found, mea = NA) {
  rows[[length(rows) + 1]] <<- data.frame(
    issue = if (issue == "") "all" else issue, condition, measure, side, estimate = round(found[1], 6),
    ci_low = round(found[2], 6), ci_high = round(found[3], 6), mea
  )
}
for (issue in unique(settings$issue[settings$setting == "side"])) { # A blank one pools the issues.
  sides <- setting("side", issue)
  # Conditions are compared on the prompts that all of them answered.
  own <- blocks[(issue == "" | blocks$issue == issue) & !blocks$stimulus %in% setting("set_aside", issue), ]
  own$prompts <- distinct(own$cluster, own$issue)
  compared <- list()
  for (condition in sort(unique(own$condition))) {
    rated <- own[own$condition == condition, ]
    means <- c()
    has_intervals <- TRUE
    for (side in intersect(sides, rated$side)) {
      approval <- estimate(rated[rated$side == side, ])
      add(issue, condition, "approval", side, approval)
      means <- c(means, approval[1])
      has_intervals <- has_intervals && !anyNA(approval)
    }
    enough <- min(table(factor(rated$side, sides))) >= as.integer(setting("min_ratings"))
    if (length(sides) > 1 && enough && !condition %in% setting("not_compared", issue)) {
      # The first side less the second, or else the highest less the lowest.
      sign <- ifelse(rated$side == sides[1], 1, -1)
      gap <- if (length(sides) == 2) estimate(rated, sign) else c(diff(range(means)), NA, NA)
      if (!has_intervals) gap[2:3] <- NA
      compared[[length(compared) + 1]] <- list(condition = condition, means = means, gap = gap)
    }
  }
  # MEA is the smallest gap among the conditions that no other matches on every side and beats on one.
  beats <- function(rival, one) all(rival$means - one$means > -1e-12) && any(rival$means - one$means > 1e-12)
  size <- sapply(compared, function(one) if (any(sapply(compared, beats, one))) Inf else abs(one$gap[1]))
  for (at in seq_along(compared)) {
    mea <- length(compared) > 1 && size[at] <= min(size) + 1e-12
    add(issue, compared[[at]]$condition, "gap", "", compared[[at]]$gap, mea)
  }
}
headline <- do.call(rbind, rows)
write.csv(headline, row.names = FALSE, na = "")
