# Table 3 of the MedCycle paper: the full model, then each loss in turn with weight 0.
title: Ablation study, losses (Table 3)
seeds: 3

arms:
  full: {}
  no_cm: {loss.cm: 0}
  no_cyc: {loss.cyc: 0}
  no_adv: {loss.adv: 0}
  no_ae: {loss.ae: 0}  # the decoder is never trained, so BLEU near 0 is expected

table:
  ticks: {loss.cm: L_cm, loss.cyc: L_cyc, loss.adv: L_adv, loss.ae: L_ae}
  # The paper's four columns, two that show whether a model reads the image, and its two halves.
  metrics: [bleu_1, bleu_4, meteor, ce_f1, findings_f1, findings_lift, image_f1, text_f1]
