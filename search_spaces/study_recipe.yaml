# The test scores of docs/results.md, for one recipe or method at --preset study.
# These seeds played no part in choosing any recipe.
title: One recipe, on five fresh seeds
set: {seed: 101}
seeds: 5

arms:
  model: {}

table:
  metrics: [bleu_1, bleu_4, meteor, findings_f1, findings_lift, normal_recall]
