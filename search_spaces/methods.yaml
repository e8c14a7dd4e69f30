# Every method on the same data, image features and seeds. Each that has a learning rate tries the
# same three. The best on validation is trained again on fresh seeds for the test split.
# At --preset paper, KGAE has its own ResNet-50: docs/reproducing.md says how to give it the others'.
title: Every method, with one budget each
recipe: paper_cycled  # as published: small_data would give MedCycle our tuning, and the others none
set: {data.reports: ""}  # the recipes would give KGAE the test sets' training reports too
sampler: grid
finalists: 1
seeds: 3

arms:
  medcycle: {method: medcycle}
  kgae: {method: kgae}
  medrat: {method: medrat}
  r2gen_cmn: {method: r2gen_cmn}
  compose: {method: compose, train.learning_rate: 0.001}  # it takes no steps

search:
  train.learning_rate: {choices: [0.0003, 0.001, 0.003]}

table:
  metrics: [bleu_1, bleu_4, meteor, rouge_l, ce_f1, micro_f1_5, findings_f1, findings_lift]
