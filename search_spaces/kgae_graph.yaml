# Table 4 of the KGAE paper: which reports the graph is built from. Every arm trains on the reports
# of both data sets. The table is of IU X-ray, which therefore gives the pairs and the validation:
#   --images CHEXPERT --reports IU_XRAY --test IU_XRAY --test MIMIC_CXR
title: KGAE, source of the knowledge graph (Table 4)
set: {method: kgae, data.reports: "mimic_cxr,iu_xray"}

arms:
  iu_xray_0: {graph.reports: iu_xray}
  mimic_cxr_0: {graph.reports: mimic_cxr}
  both_0: {graph.reports: ""}
  iu_xray_100: {graph.reports: iu_xray, pairs.share: 1, start_from: iu_xray_0}
  mimic_cxr_100: {graph.reports: mimic_cxr, pairs.share: 1, start_from: mimic_cxr_0}
  both_100: {graph.reports: "", pairs.share: 1, start_from: both_0}

table:
  metrics: [bleu_1, bleu_2, bleu_3, bleu_4, meteor, rouge_l, findings_lift]
