# Table 5 of the KGAE paper, with its letters: the shared mapping F and the size of the bank.
# The paper has a model for each test set, so it takes two sweeps: docs/reproducing.md gives their flags.
title: KGAE, shared mapping and knowledge bank (Table 5)
set: {method: kgae}

arms:
  a: {encoder.mapping: false, bank.size: 0}
  b: {bank.size: 0}
  c: {bank.size: 5000}
  d: {bank.size: 15000}
  full_0: {bank.size: 10000}
  e: {encoder.mapping: false, bank.size: 0, pairs.share: 1, start_from: a}
  f: {bank.size: 0, pairs.share: 1, start_from: b}
  g: {bank.size: 5000, pairs.share: 1, start_from: c}
  h: {bank.size: 15000, pairs.share: 1, start_from: d}
  full_100: {bank.size: 10000, pairs.share: 1, start_from: full_0}

table:
  ticks: {encoder.mapping: F}
  rows: [bank.size, pairs.share]
  metrics: [bleu_1, bleu_2, bleu_3, bleu_4, meteor, rouge_l, findings_lift, image_f1, text_f1]
