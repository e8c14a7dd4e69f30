"""From vectors to text: what a decoder must do, our Transformer, and its ways of searching."""
