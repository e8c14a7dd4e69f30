# KGAE and MedCycle on one curve: each unpaired, then fine-tuned from that checkpoint on a share of
# the training studies as pairs. A smaller share is part of every larger one.
title: KGAE and MedCycle by share of pairs
recipe: paper_cycled  # as in methods.yaml

arms:
  kgae_0: {method: kgae}
  kgae_20: {method: kgae, pairs.share: 0.2, start_from: kgae_0}
  kgae_60: {method: kgae, pairs.share: 0.6, start_from: kgae_0}
  kgae_100: {method: kgae, pairs.share: 1, start_from: kgae_0}
  medcycle_0: {method: medcycle}
  medcycle_20: {method: medcycle, pairs.share: 0.2, start_from: medcycle_0}
  medcycle_60: {method: medcycle, pairs.share: 0.6, start_from: medcycle_0}
  medcycle_100: {method: medcycle, pairs.share: 1, start_from: medcycle_0}

table:
  rows: [method, pairs.share]
  metrics: [bleu_1, bleu_4, meteor, rouge_l, ce_f1, findings_f1, findings_lift]
