# Each point where the authors' code differs from their paper, switched alone. All arms but `paper`
# train the decoder on the cycled vectors, as recipe paper_cycled does. For --preset study.
title: The paper against its authors' code, switch by switch
recipe: paper_cycled
test: false
seeds: 3

arms:
  paper_cycled: {}
  paper: {decoder.trained_on: encoded}
  loss_weights: {loss: {cm: 1, cyc: 0.25, adv: 1, ae: 1}}
  temperature: {contrast.temperature: 0.3}
  symmetric: {contrast.symmetric: true}
  fixed_report_encoder: {contrast.train_report_encoder: false}
  local_cycle: {cycle.local_weight: 1}
  smoothing: {discriminator.smoothing: 0.1}

table:
  metrics: [bleu_1, bleu_4, findings_f1, findings_lift]
