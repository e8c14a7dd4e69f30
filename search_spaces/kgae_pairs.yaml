# Figure 2 of the KGAE paper. Its Tables 1 and 2 call 60% KGAE-Semi, and 100% KGAE-Supervised.
# The paper has a model for each test set, so it takes two sweeps: docs/reproducing.md gives their flags.
title: KGAE by share of pairs (Figure 2)
set: {method: kgae}

arms:
  kgae_0: {}
  kgae_20: {pairs.share: 0.2, start_from: kgae_0}
  kgae_40: {pairs.share: 0.4, start_from: kgae_0}
  kgae_60: {pairs.share: 0.6, start_from: kgae_0}
  kgae_80: {pairs.share: 0.8, start_from: kgae_0}
  kgae_100: {pairs.share: 1, start_from: kgae_0}

table:
  rows: [pairs.share]
  metrics: [bleu_1, bleu_4, meteor, rouge_l, ce_f1, findings_f1, findings_lift]
