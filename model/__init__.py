"""Everything that learns: a plain PyTorch library, with its data readers and scores."""
