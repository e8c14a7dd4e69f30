# For --preset study. distilgpt2 is slow on a CPU, so both decoders get a short training.
# These seeds played no part in any choice.
title: A pretrained decoder
set:
  seed: 101
  recombination.reports: 3200
  network.bucket_rows: 8
  train: {epochs: 4, batch_size: 16}
seeds: 3

arms:
  ours: {}
  distilgpt2: {decoder.weights: distilbert/distilgpt2}

table:
  metrics: [bleu_4, findings_f1, findings_lift, image_f1, text_f1, broken_share]
