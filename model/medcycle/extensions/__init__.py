"""All that the MedCycle paper lacks: its authors' code's switches, and our own additions.

Each is off by default, and the paper's own functions then run. docs/method.md gives the reasons.
Shapes: B batch, K beams, N local vectors, T tokens, V words and cues.
"""
