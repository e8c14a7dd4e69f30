# Tables 1, 2 and 5 of the MedCycle paper: its three variants, KGAE and R2Gen-CMN, on every --test.
#   --images CHEXPERT --images PADCHEST --reports MIMIC-CXR --test MIMIC-CXR-JPG --test IU_XRAY
# An arm whose data was not given is skipped, with a line on how to give it.
# KGAE's IU X-ray scores are of the model adapted to MIMIC-CXR; docs/reproducing.md has its paper's flags.
title: Comparison with the paper (Tables 1 and 2)
recipe: paper_cycled  # as in methods.yaml
seeds: 3

arms:
  medcycle_chexpert: {data.images: chexpert}
  medcycle_padchest: {data.images: padchest}
  # Needs `medcycle data translate PADCHEST` first.
  medcycle_padchest_xlate: {data.images: padchest, data.pseudo_reports: translations}
  kgae: {method: kgae, data.images: chexpert}
  # Paired: it trains on the images of --reports. A sweep still wants one of --images named.
  r2gen_cmn: {method: r2gen_cmn, data.images: chexpert}

table:
  metrics: [bleu_1, bleu_2, bleu_3, bleu_4, meteor, rouge_l, ce_precision, ce_recall, ce_f1,
    micro_f1_5, findings_f1, findings_lift]
