# Table 4 of the MedCycle paper: which representations the decoder reads.
title: Ablation study, global and local representations (Table 4)
recipe: paper_cycled  # small_data favours the global vector, so it would decide this table
seeds: 3

arms:
  full: {}
  global_only: {decoder.use_local: false}
  local_only: {decoder.use_global: false}

table:
  ticks: {decoder.use_global: global, decoder.use_local: local}
  metrics: [bleu_1, bleu_4, meteor, ce_f1, findings_f1, findings_lift, image_f1, text_f1]
