"""What shared code asks of a method, and the two ways to answer: by a decoder, or by any class."""
