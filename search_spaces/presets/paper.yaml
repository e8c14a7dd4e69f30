# Each paper's size and schedule, which are its method's defaults. It needs a GPU.
#   MedCycle: ResNet-101 fine-tuned, width 512, three layers, batch 128, 15 epochs.
#   KGAE: ResNet-50 fine-tuned, width 256, three layers, a bank of 10,000, batch 16.
kgae:
  # Its Section 4.1 ends on the data set to be tested. The checkpoint is chosen among these epochs.
  stages: {adapt_epochs: 5}
