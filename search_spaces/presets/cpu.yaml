image: {backbone: resnet18, weights: timm/resnet18.a1_in1k, frozen: true}
text: {min_count: 3, max_tokens: 60}
network: {width: 128, heads: 8, feed_forward: 128, image_layers: 2, report_layers: 2, decoder_layers: 2, dropout: 0}
train: {epochs: 20, batch_size: 32, learning_rate: 0.001, schedule: cosine, validate_every: 2}
