"""The binomial logit, given the number of cases in each matched set."""
