# MedCycle as its paper describes it. These are the settings' defaults, listed so that they can be
# read against authors_code.yaml. The batch of 128 is left to the preset.
loss: {cm: 3, cyc: 1, adv: 0.25, ae: 1.5}
contrast: {temperature: 0.1, symmetric: false, train_report_encoder: true}
cycle: {local_weight: 0}
decoder: {trained_on: encoded}
discriminator: {smoothing: 0}
