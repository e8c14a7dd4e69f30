# For IU X-ray without a GPU: minutes a trial on one core, once the frozen features are cached.
image: {backbone: resnet18, weights: timm/resnet18.a1_in1k, frozen: true}
text: {min_count: 3, max_tokens: 60, pseudo_wordings: 8}
network: {width: 128, heads: 4, feed_forward: 128, image_layers: 2, report_layers: 2, decoder_layers: 2, dropout: 0, bucket_rows: 8}
train: {epochs: 14, batch_size: 32, learning_rate: 0.001, schedule: cosine, amsgrad: false, validate_every: 2, compile: false}
pairs: {epochs: 6, rate_factor: 0.5}
kgae:  # the best of eight settings on validation
  network: {width: 64, feed_forward: 64, image_layers: 1}
  encoder: {hidden: 256, report_vectors: 8}
  labels: {balance: 0.5}
  bank: {size: 256}
  stages: {encoder_epochs: 4, joint: true}
  train: {batch_size: 16}
medrat: {memory: {size: 128, top: 8}, rates: {decay: 1}}
r2gen_cmn: {memory: {size: 128, top: 8}, rates: {decay: 1}}
