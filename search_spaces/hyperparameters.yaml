# Optuna's TPE over the loss weights, local dropout and temperature. Trials are scored on
# validation alone. `first` is the paper's value, and together they make the first trial and
# the baseline. docs/results.md says how the trials and the rung were chosen.
title: Hyperparameter search
trials: 24
asha: true
finalists: 3  # the best, which are rerun over the seeds and only then scored on test
seeds: 3

search:
  loss.cm: {low: 0.3, high: 10, log: true, first: 3}
  loss.cyc: {low: 0.1, high: 3, log: true, first: 1}
  loss.adv: {low: 0.02, high: 2, log: true, first: 0.25}
  loss.ae: {low: 0.3, high: 10, log: true, first: 1.5}
  decoder.local_dropout: {low: 0.5, high: 1, first: 0.9}
  contrast.temperature: {low: 0.03, high: 0.5, log: true, first: 0.1}

table:
  metrics: [bleu_1, bleu_4, ce_f1, findings_f1, findings_lift]
