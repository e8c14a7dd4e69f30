"""Method `compose`: a classifier of findings, and an editor that words them with real sentences.

It is our own, and in neither paper.
"""
