"""The token ids that every vocabulary reserves."""

PAD, START, END, UNKNOWN = range(4)
RESERVED = ("<pad>", "<start>", "<end>", "<unk>")
