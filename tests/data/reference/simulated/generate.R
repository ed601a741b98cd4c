# Simulates the responses in this folder and stores other programs' answers on them.
# Run it in this folder: Rscript generate.R
suppressMessages({
  library(mirt)
  library(TAM)
})

store <- function(table, name) {
  numeric <- vapply(table, is.double, logical(1))
  table[numeric] <- lapply(table[numeric], signif, 8)
  write.csv(table, paste0(name, ".csv"), row.names = FALSE, na = "", quote = FALSE)
}

store_responses <- function(scores, name, ...) {
  store(data.frame(id = seq_len(nrow(scores)), ..., scores), name)
}

# Right or wrong answers, with ids as the names of b.
draw_binary <- function(theta, a, b, c = 0) {
  p <- t(c + (1 - c) * plogis(a * outer(-b, theta, "+")))
  1 * (p > runif(length(p)))
}

# Partial credit scores, with a row of steps for each item.
draw_partial_credit <- function(theta, steps) {
  apply(steps, 1, function(b) {
    vapply(theta, function(x) sample(0:length(b), 1, prob = exp(cumsum(c(0, x - b)))), 0)
  })
}

named <- function(values, prefix = "I") setNames(values, sprintf("%s%02d", prefix, seq_along(values)))

fit_mirt <- function(scores, model = 1, ...) {
  mirt(scores, model, quadpts = 161, theta_lim = c(-10, 10), TOL = 1e-8, verbose = FALSE,
       technical = list(NCYCLES = 20000), ...)
}

item_table <- function(fit, model, columns) {
  values <- coef(fit, IRTpars = TRUE, simplify = TRUE)$items[, columns, drop = FALSE]
  colnames(values) <- sub("^g$", "c", columns)
  data.frame(item = rownames(values), model = model, D = 1, values)
}

# One form under the 1PL, and under the 3PL with each kind of prior.
calibrate_with_priors <- function() {
  scores <- draw_binary(rnorm(1500), runif(12, 1, 2), named(runif(12, -1, 1.2)), 0.2)
  store_responses(scores, "guessing_responses")
  models <- c(
    "1pl" = "CONSTRAIN = (1-12, a1)",
    logit_normal = "PRIOR = (1-12, g, norm, -1.4, 0.5)",
    lognormal_slope = "PRIOR = (1-12, g, norm, -1.4, 0.5), (1-12, a1, lnorm, 0.2, 0.3)",
    normal_slope = "PRIOR = (1-12, g, norm, -1.4, 0.5), (1-12, a1, norm, 1.2, 0.3)"
  )
  for (name in names(models)) {
    model <- mirt.model(paste("F = 1-12", models[[name]], sep = "\n"))
    if (name == "1pl") {
      table <- item_table(fit_mirt(scores, model, itemtype = "2PL"), "1pl", c("a", "b"))
    } else {
      table <- item_table(fit_mirt(scores, model, itemtype = "3PL"), "3pl", c("a", "b", "g"))
    }
    store(table, paste0("guessing_", name))
  }

  # For mirt's own 3PL the gradient of a beta prior is that for c, but is applied to logit(c).
  # An item whose parameter is c itself avoids this.
  curves <- function(par, Theta, ncat) {
    p <- par[3] + (1 - par[3]) * plogis(par[1] * (Theta - par[2]))
    cbind(1 - p, p)
  }
  item <- createItem("plain3PL", c(a = 1.4, b = 0, c = 0.2), rep(TRUE, 3), curves,
                     lbound = c(0.1, -4, 0.01), ubound = c(5, 4, 0.6))
  model <- mirt.model("F = 1-12\nPRIOR = (1-12, c, beta, 5, 17)")
  fit <- fit_mirt(scores, model, itemtype = "plain3PL", customItems = list(plain3PL = item))
  store(data.frame(item = colnames(scores), coef(fit, simplify = TRUE)$items), "guessing_beta")
}

# Marginal and joint estimates, abilities and fit in the Rasch family.
calibrate_rasch_family <- function(scores, model) {
  store_responses(scores, paste0(model, "_responses"))
  steps <- if (model == "rasch") "b" else c("b1", "b2")
  fit <- fit_mirt(scores, itemtype = "Rasch")
  store(item_table(fit, model, steps), paste0(model, "_mml_parameters"))
  sd <- sqrt(coef(fit, simplify = TRUE)$cov[1])
  store(data.frame(sd = sd, loglik = extract.mirt(fit, "logLik")), paste0(model, "_mml_summary"))

  raw <- rowSums(scores)
  highest <- ncol(scores) * length(steps)
  inside <- raw > 0 & raw < highest
  abilities <- lapply(c(ml = "ML", wle = "WLE", eap = "EAP"), function(method) {
    fscores(fit, method = method, full.scores.SE = TRUE, quadpts = 161, theta_lim = c(-10, 10))
  })
  by_student <- data.frame(
    raw, theta_ml = ifelse(inside, abilities$ml[, 1], NA), theta_wle = abilities$wle[, 1],
    theta_eap = abilities$eap[, 1], se_eap = abilities$eap[, 2]
  )
  by_score <- by_student[!duplicated(raw), ]
  store(by_score[order(by_score$raw), ], paste0(model, "_abilities"))
  q3 <- residuals(fit, type = "Q3", Theta = abilities$wle[, 1, drop = FALSE], verbose = FALSE)
  store(data.frame(item = colnames(scores), unclass(q3)), paste0(model, "_q3"))

  joint <- tam.jml(scores[inside, ], bias = FALSE, verbose = FALSE,
                   control = list(progress = FALSE, conv = 1e-9, convM = 1e-9, maxiter = 5000))
  centre <- mean(joint$xsi)
  values <- matrix(joint$xsi - centre, ncol = length(steps), byrow = TRUE, dimnames = list(NULL, steps))
  squares <- tam.jml.fit(joint, trim_val = Inf)$fit.item
  store(data.frame(item = colnames(scores), values, infit = squares$infitItem,
                   outfit = squares$outfitItem), paste0(model, "_jml_items"))
  store(data.frame(id = which(inside), theta = joint$theta - centre), paste0(model, "_jml_persons"))
}

# An item's a and b, in this order, from a vector of slopes and intercepts.
a_and_b <- function(estimates, item) {
  a <- estimates[[paste0(item, ".a")]]
  c(a, -estimates[[paste0(item, ".d")]] / a)
}

slopes_and_intercepts <- function(fit) {
  values <- t(coef(fit, simplify = TRUE)$items[, c("a1", "d")])
  setNames(c(values), paste0(rep(colnames(values), each = 2), c(".a", ".d")))
}

# As mirt's DeltaMethod, which takes only functions of one value.
delta_method <- function(f, estimates, covariance) {
  derivatives <- t(sapply(1:2, function(k) numerical_deriv(estimates, function(x) f(x)[k])))
  acov <- derivatives %*% covariance %*% t(derivatives)
  list(fn_par = unname(f(estimates)), acov = acov, se = sqrt(diag(acov)))
}

# Three forms, of which neighbours share eight items.
link_chain <- function() {
  a <- runif(32, 0.8, 1.8)
  b <- named(rnorm(32, 0.2, 0.8))
  forms <- lapply(1:3, function(k) {
    items <- 8 * (k - 1) + 1:16
    scores <- draw_binary(rnorm(800, 0.25 * (k - 1), 0.9 + 0.1 * k), a[items], b[items])
    store_responses(scores, paste0("chain_form", k))
    scores
  })
  control <- list(nodes = seq(-6, 6, len = 61), conv = 1e-8, convD = 1e-8, convM = 1e-8)
  by_tam <- lapply(forms, tam.mml.2pl, control = control, verbose = FALSE)
  # On so wide a grid it does not matter on which form's scale a program lays it.
  curves <- lapply(c(haebara = "Hae", stocking_lord = "SL"), function(type) {
    link <- tam.linking(by_tam, type, method = "chain", theta = seq(-15, 15, len = 301),
                        wgt = rep(1, 301), verbose = FALSE)
    data.frame(A = link$M_SD[3, "SD"], B = link$M_SD[3, "M"], se_A = NA, se_B = NA)
  })

  fits <- lapply(forms, fit_mirt, SE = TRUE)
  estimates <- lapply(fits, slopes_and_intercepts)
  form_of <- rep(1:3, each = 32)
  mean_mean <- function(all) {
    own <- split(setNames(all, unlist(lapply(estimates, names))), form_of)
    steps <- lapply(1:2, function(k) {
      anchors <- intersect(colnames(forms[[k]]), colnames(forms[[k + 1]]))
      means <- lapply(own[k + 0:1], function(x) rowMeans(sapply(anchors, a_and_b, estimates = x)))
      A <- means[[2]][1] / means[[1]][1]
      c(A, means[[1]][2] - A * means[[2]][2])
    })
    c(steps[[1]][1] * steps[[2]][1], steps[[1]][1] * steps[[2]][2] + steps[[1]][2])
  }
  covariance <- as.matrix(Matrix::bdiag(lapply(fits, vcov)))
  delta <- delta_method(mean_mean, unlist(estimates), covariance)
  moments <- data.frame(A = delta$fn_par[1], B = delta$fn_par[2], se_A = delta$se[1], se_B = delta$se[2])
  links <- do.call(rbind, c(list(mean_mean = moments), curves))
  store(data.frame(method = rownames(links), links), "chain_form3_linking")
  fits
}

# The anchors of the first two forms, compared without any link, so that all of them differ.
measure_drift <- function(fits) {
  estimates <- lapply(fits, slopes_and_intercepts)
  covariance <- as.matrix(Matrix::bdiag(lapply(fits, vcov)))
  anchors <- intersect(extract.mirt(fits[[1]], "itemnames"), extract.mirt(fits[[2]], "itemnames"))
  rows <- lapply(anchors, function(item) {
    change <- delta_method(function(all) {
      names(all) <- unlist(lapply(estimates, names))
      a_and_b(all[33:64], item) - a_and_b(all[1:32], item)
    }, unlist(estimates), covariance)
    gap <- function(theta) {
      curves <- lapply(fits, function(fit) expected.item(extract.item(fit, item), matrix(theta)))
      curves[[1]] - curves[[2]]
    }
    area <- function(f) integrate(f, -40, 40, rel.tol = 1e-9, subdivisions = 1000)$value
    data.frame(
      item, lord_chi2 = mahalanobis(change$fn_par, c(0, 0), change$acov),
      signed_area = area(gap), z_signed = change$fn_par[2] / change$se[2],
      unsigned_area = area(function(theta) abs(gap(theta))),
      rmsd = sqrt(area(function(theta) gap(theta)^2 * dnorm(theta)))
    )
  })
  store(do.call(rbind, rows), "chain_drift")

  b <- sapply(estimates, function(x) sapply(anchors, a_and_b, estimates = x)[2, ])
  jackknife <- sirt::equating.rasch.jackknife(data.frame(anchors, b, anchors), display = FALSE)
  store(data.frame(item = anchors, base = b[, 1], new = b[, 2]), "jackknife_difficulties")
  store(jackknife$descriptives[c("shift", "linkerror.jackknife")], "jackknife_linking")
}

# Strata of one student hold no information, and mantelhaen.test refuses them.
with_company <- function(total) total %in% total[duplicated(total)]

binary_dif <- function(score, group, total) {
  kept <- with_company(total)
  test <- mantelhaen.test(table(group[kept], factor(score[kept], 1:0), total[kept]))
  models <- c(score ~ total, score ~ total + group, score ~ total * group)
  deviances <- sapply(models, function(model) deviance(glm(model, binomial)))
  data.frame(
    mh_odds_ratio = unname(test$estimate), mh_chi2 = unname(test$statistic), p = test$p.value,
    se_delta = 2.35 * diff(log(test$conf.int)) / (2 * qnorm(0.975)),
    logistic_chi2 = deviances[1] - deviances[3],
    logistic_uniform_chi2 = deviances[1] - deviances[2],
    logistic_nonuniform_chi2 = deviances[2] - deviances[3]
  )
}

polytomous_dif <- function(score, group, total) {
  students <- data.frame(score, group, total = factor(total))[with_company(total), ]
  test <- coin::independence_test(score ~ group | total, droplevels(students), teststat = "quadratic")
  data.frame(mh_chi2 = coin::statistic(test), p = as.numeric(coin::pvalue(test)))
}

# The first item is harder for the focal group, and the second easier.
study_dif <- function() {
  group <- factor(rep(c("reference", "focal"), c(400, 300)), c("reference", "focal"))
  theta <- rnorm(700, -0.4 * (group == "focal"))
  shift <- c(0.8, -0.5, rep(0, 8))
  b <- named(runif(10, -1, 1))
  in_groups <- function(draw) rbind(draw(theta[1:400], 0), draw(theta[401:700], shift))
  binary <- in_groups(function(theta, shift) draw_binary(theta, 1.2, b + shift))
  polytomous <- in_groups(function(theta, shift) draw_partial_credit(theta, cbind(b - 0.5, b + 0.5) + shift))
  by_item <- function(scores, analyse) {
    data.frame(item = names(b), do.call(rbind, apply(scores, 2, analyse, group, rowSums(scores))))
  }
  store_responses(binary, "dif_binary_responses", group = group)
  store_responses(polytomous, "dif_polytomous_responses", group = group)
  store(by_item(binary, binary_dif), "dif_binary")
  store(by_item(polytomous, polytomous_dif), "dif_polytomous")

  deltas <- sapply(split(data.frame(binary), group), function(x) 13 - 4 * qnorm(colMeans(x)))
  store(data.frame(item = names(b), distance = abs(prcomp(deltas)$x[, 2])), "dif_delta_plot")
}

# The joint frequencies of total and anchor scores on the second form of the chain.
smooth_frequencies <- function() {
  scores <- read.csv("chain_form2.csv")[-1]
  cells <- as.data.frame(table(rest = factor(rowSums(scores[9:16]), 0:8),
                               anchor = factor(rowSums(scores[1:8]), 0:8)))
  anchor <- as.integer(cells$anchor) - 1
  total <- as.integer(cells$rest) - 1 + anchor
  all <- merge(expand.grid(total = 0:16, anchor = 0:8), data.frame(total, anchor, count = cells$Freq), all = TRUE)
  all$count[is.na(all$count)] <- 0
  fit <- glm(count ~ poly(total, 4) + poly(anchor, 4) + total:anchor, poisson, all,
             control = list(epsilon = 1e-12))
  store(data.frame(all, smoothed = fitted(fit)), "smoothing")
}

# TAM resets the random numbers, so each data set has a seed of its own.
set.seed(1)
calibrate_with_priors()
set.seed(2)
calibrate_rasch_family(draw_binary(rnorm(300, 0, 1.2), 1, named(runif(12, -1.5, 1.5))), "rasch")
set.seed(3)
locations <- named(runif(8, -1, 1))
steps <- cbind(locations - runif(8), locations + runif(8))
calibrate_rasch_family(draw_partial_credit(rnorm(300, 0, 1.2), steps), "pcm")
set.seed(4)
measure_drift(link_chain()[1:2])
set.seed(5)
study_dif()
smooth_frequencies()
