# The paper's size and schedule: ResNet-101 fine-tuned, width 512, three layers, batch 128,
# 15 epochs. These are the settings' defaults, so nothing changes here. It needs a GPU.
{}
