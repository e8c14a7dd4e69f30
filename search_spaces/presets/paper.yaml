# Each paper's size and schedule, which are its method's defaults. It needs a GPU.
#   MedCycle: ResNet-101 fine-tuned, width 512, three layers, batch 128, 15 epochs.
#   KGAE: ResNet-50 fine-tuned, width 256, three layers, a bank of 10,000, batch 16.
#   MedRAT: ResNet-101 fine-tuned, width 512, 2 + 1 layers, a memory of 2,048, batch 32, 15 epochs.
#   R2Gen-CMN: as MedCycle's size, a memory of 2,048, batch 16, 30 epochs.
kgae:
  # Its Section 4.1 ends on the data set to be tested. The checkpoint is chosen among these epochs.
  stages: {adapt_epochs: 5}
