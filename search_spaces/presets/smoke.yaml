# Seconds a trial and no download. It shows that the path runs; it learns nothing of use.
image: {backbone: small, weights: none, resize: 36, crop: 32}
text: {min_count: 3, max_tokens: 24}
network: {width: 16, heads: 2, feed_forward: 16, image_layers: 1, report_layers: 1, decoder_layers: 1}
train: {epochs: 1, batch_size: 64, learning_rate: 0.003, compile: false}
pairs: {epochs: 1}
kgae:
  encoder: {hidden: 16, report_vectors: 4}
  bank: {size: 16}
  stages: {backbone_epochs: 1, encoder_epochs: 1}
medrat: {memory: {size: 16, top: 4}}
r2gen_cmn: {memory: {size: 16, top: 4}}
