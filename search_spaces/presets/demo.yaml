image: {backbone: small, weights: none, resize: 72, crop: 64, dropout: 0}
text: {min_count: 3, max_tokens: 64}
network: {width: 64, heads: 4, feed_forward: 128, image_layers: 1, report_layers: 1, decoder_layers: 1, dropout: 0}
train: {epochs: 16, batch_size: 32, learning_rate: 0.002, schedule: cosine, validate_every: 2}
