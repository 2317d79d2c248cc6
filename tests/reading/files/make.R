# Writes the R files that test_formats.py reads. Run it in this folder.
plots <- data.frame(
  mass = c(1.5, 2.25, NA, 4, 3, 7),
  site = c("007", "7", "NA", "Åsa", NA, "7"),
  dose = factor(c("low", "high", "mid", "low", "high", "mid"), levels = c("low", "mid", "high")),
  eggs = c(1L, NA, 3L, 4L, 5L, 6L),
  burnt = c(TRUE, FALSE, NA, TRUE, FALSE, TRUE),
  date = as.Date("2024-03-01") + c(0:4, NA),
  time = as.POSIXct("2024-03-01 18:00", tz = "UTC")
)
plots$sex <- structure(c(2, 1, 2, 1, 1, 2), labels = c(male = 1, female = 2), class = c("haven_labelled", "vctrs_vctr", "double"))
class(plots) <- c("tbl_df", "tbl", "data.frame")
saveRDS(plots, "plots.rds")
other <- data.frame(x = 1:2)
save(plots, other, file = "workspace.RData", compress = "xz")
